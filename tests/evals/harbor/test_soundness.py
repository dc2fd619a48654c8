"""`validate --run` on bench tasks. Harbor's are in test_running.py."""


def test_it_tells_sound_tasks_from_unsound_ones(fairtrial):
    solutions = {
        "by-script": {"solve.sh": "[[ -f given ]] && echo 42 > answer"},
        "by-files": {"answer": "42\n"},
        "wrong": {"answer": "41\n"},
        "too-easy": {"answer": "42\n"},
    }
    for task, files in solutions.items():
        fairtrial.bench({}, {"answer": "grep -x 42 answer"}, task)
        fairtrial.write({f"{task}/solution/{name}": text for name, text in files.items()})
    fairtrial.write({"by-script/starter/given": "", "too-easy/starter/answer": "42\n"})
    tasks = fairtrial("validate", "--run", "--json", *solutions, expect=1).json["tasks"]
    assert {task["task"]: task["faults"] for task in tasks} == {
        "by-script": [],
        "by-files": [],
        "wrong": ["its solution fails 'answer': exit status 1"],
        "too-easy": ["it passes with no work done"],
    }


def test_a_task_with_no_solution_or_no_check_is_not_called_sound(fairtrial):
    fairtrial.bench({})
    assert "has no solution" in fairtrial("validate", "--run", "task", expect=2).stderr
    fairtrial.write({"task/solution/answer": "42"})
    assert "oracle: ungraded" in fairtrial("validate", "--run", "task", expect=1).stdout
