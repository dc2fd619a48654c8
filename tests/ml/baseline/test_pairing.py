from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest

from fairtrial.ml.baseline.automl.encoders import duplex
from fairtrial.ml.baseline.automl.encoders.pairs import Pair
from fairtrial.ml.baseline.automl.encoders.sequences import NUCLEOTIDES, Letters
from tests.ml.baseline.synthetic import COMPLEMENT, planted, word


def score(chain, kinds, rules, emphasis):
    total = sum(emphasis[i] * rules.pair[kinds[i, j]] for i, j in chain)
    for (i, j), (k, m) in pairwise(chain):
        gaps = k - i - 1, m - j - 1
        if gaps == (0, 0):
            total += (emphasis[i] + emphasis[k]) / 2 * rules.stack[kinds[i, j], kinds[k, m]]
        else:
            total += rules.loop + rules.unpaired * sum(gaps) + rules.mismatch * (gaps == (1, 1))
    return total


@pytest.mark.parametrize("rules", [duplex.THERMAL, duplex.COUNTING])
def test_folding_equals_a_sum_over_every_pairing(rules):
    short, long = (
        Letters(pd.Series([s]), NUCLEOTIDES).head(len(s))[0] for s in ("GCUAGN", "CGGAUUC")
    )
    kinds, emphasis = duplex.KIND[short[:, None], long], np.linspace(1.5, 0.5, len(short))
    total, paired = 1.0, np.zeros(kinds.shape)
    for size in range(1, len(short) + 1):
        for rows in combinations(range(len(short)), size):
            for columns in combinations(range(len(long)), size):
                if (kinds[rows, columns] < 6).all():
                    chain = list(zip(rows, columns, strict=True))
                    total += (weight := np.exp(score(chain, kinds, rules, emphasis)))
                    paired[rows, columns] += weight
    folded = duplex.fold(kinds[..., None], rules, emphasis)
    assert folded.log_total[0] == pytest.approx(np.log(total))
    assert folded.paired[..., 0] == pytest.approx(paired / total)


def test_stacking_is_the_same_from_either_strand():
    flipped = [duplex.PAIRS.index(pair[::-1]) for pair in duplex.PAIRS]
    assert (duplex.STACKING[:6, :6] == duplex.STACKING[np.ix_(flipped, flipped)].T).all()


@pytest.mark.parametrize("length", [50, 600])
def test_a_site_is_found_anywhere_in_a_target(length):
    random = np.random.default_rng(0)
    guide = word(random, 22)
    site = guide.translate(COMPLEMENT)[::-1]
    targets = [planted(random, word(random, length), s) for s in [site] * 10 + [site[::-1]] * 10]
    table = pd.DataFrame({"target": targets, "guide": guide.lower().replace("t", "u")})
    blocks = {b.name: b.values for b in Pair(table, ("target", "guide"), NUCLEOTIDES)(table)}
    energy = blocks["guide with target: duplex scores"][:, 0]
    runs = blocks["guide with target: runs of pairs from each position"][:, 0]
    assert energy[:10].min() > energy[10:].max()
    assert (runs[:10] == 22).all() and (runs[10:] < 12).all()


def test_kmers_do_not_run_across_rows_or_unknown_letters():
    letters = Letters(pd.Series(["AAC", None, "ANA", "A"]), NUCLEOTIDES)
    assert letters.kmers(2).sum(axis=1).A1.tolist() == [2, 0, 0, 0]
    opposite = Letters(pd.Series(["GTT"]), NUCLEOTIDES).kmers(3)
    assert (letters.kmers(3, other_strand=True)[0] != opposite).nnz == 0
