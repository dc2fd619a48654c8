import pytest

from fairtrial.ml.predictions import Breach, average, read_answers

HEADER = "id,prediction,probability_0,probability_2\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "p.csv").write_text(text)
        return read_answers(tmp_path / "p.csv", (0, 2), ["007", "b"], **options)

    return read


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        ("id,prediction\n007,0\nb,0\n", "lack the columns probability_0, probability_2"),
        (f"{HEADER}7,0,1,0\nb,0,1,0\n", "1 of 2 rows. Missing: 007"),
        (f"{HEADER}007,0,1,0\nb,0,1,0\nb,0,1,0\n", "repeat the ids b"),
        (f"{HEADER}007,0,1,0\nb,0,1,0\nc,0,1,0\n", "not in the input: c"),
        (f"{HEADER}007,0,1,0\nb,0,nan,0\n", "line 3: probability_0 is 'nan'"),
        (f"{HEADER}007,0,1,0\nb,1,1,0\n", "the prediction 1 is none of the classes"),
        (f"{HEADER}007,0,1,0\nb,0,2,-1\n", "between 0 and 1"),
    ],
)
def test_each_id_must_come_back_once_with_finite_values(read, text, message):
    with pytest.raises(Breach, match=message):
        read(text)


def test_rows_may_come_in_any_order_and_certainty_of_every_class_gains_nothing(read):
    answers = read(f"{HEADER}b,2.0,1,1\nc,0,1,0\n007,0,0.75,0.25\n", allow_others=True)
    assert answers.values.tolist() == [[0, 0.75, 0.25], [2, 0.5, 0.5]]


def test_an_ensemble_takes_the_class_with_the_highest_mean_probability(read):
    one, other = (read(f"{HEADER}007,{row}\nb,0,1,0\n") for row in ("0,0.625,0.375", "2,0,1"))
    assert average([one, other]).values[0].tolist() == [2, 0.3125, 0.6875]
