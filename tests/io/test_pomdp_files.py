import json
import warnings

import numpy as np
import pytest

import dfg
from dfg.planning.lookahead import stopping
from tests.commands import command, refused
from tests.problems import DATA, SHARED

TIGER = DATA / "tiger.pomdp"
PUBLIC = SHARED / "pomdp"
ANSWERS = json.loads((PUBLIC / "answers.json").read_bytes())["files"] if PUBLIC.exists() else {}
HEADER = "discount: 0.5\nvalues: cost\nstates: a b c\nactions: r t\nobservations: 2\n"
PLAIN = "T: * identity\nO: * uniform\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "x.pomdp").write_text(text)
        return dfg.io.read_pomdp(tmp_path / "x.pomdp")

    return read


@pytest.mark.parametrize("name", ANSWERS)
def test_public_file(name):
    answer = ANSWERS[name]
    if answer["expect"] == "error":
        with pytest.raises(dfg.FileFormatError, match=r"line \d"):
            dfg.io.read_pomdp(PUBLIC / name)
        return
    with warnings.catch_warnings(record=True, action="always") as caught:
        pomdp = dfg.io.read_pomdp(PUBLIC / name)
    assert bool(caught) == (answer["expect"] == "ok_with_warning")
    tables = pomdp.transition.toarray(), pomdp.observation.toarray(), pomdp.reward, pomdp.start
    for table, expected in zip(tables, answer["checksums"].values(), strict=True):
        k = np.arange(table.size)
        found = table.sum(), table.ravel() @ (1 + (k * k + k // 7) % 1009)
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-9)
    for horizon, value in answer["finite_horizon"].items():
        solution = dfg.solve(pomdp, horizon=int(horizon))
        assert solution.value == pytest.approx(value, rel=1e-5, abs=1e-9)
        assert solution.upper_bound >= value - 1e-9 * (1 + abs(value))
    if name == "concert.pomdp":  # its discount is 1, but doing nothing is free
        assert dfg.solve(pomdp).value == 0
    elif answer["sarsop_bounds"] is None:
        with pytest.raises(dfg.InvalidInputError, match="Give a horizon"):
            dfg.solve(pomdp)


@pytest.mark.parametrize("name", [name for name in ANSWERS if ANSWERS[name].get("sarsop_bounds")])
@pytest.mark.filterwarnings("ignore:.*start include")
def test_public_value(name, monkeypatch):
    monkeypatch.setattr(stopping, "USUAL_WORK", stopping.USUAL_WORK / 4)
    solution = dfg.solve(dfg.io.read_pomdp(PUBLIC / name), tolerance=0.01)
    low, high = ANSWERS[name]["sarsop_bounds"]
    slack = 1e-4 * max(1, abs(low))
    assert low - 0.02 * abs(low) <= solution.value <= high + slack
    assert solution.upper_bound >= low - slack


def test_rows_matrices_and_overwriting(read):
    pomdp = read(
        HEADER
        + """start: b
        T: r uniform
        T: r : a reset
        T:t identity  T: t : c uniform  T: t : 1 : * 0  T: t : b : a 1e0
        O: * : * 1 0   O: t : c uniform
        R: r : b 1 2 3 4 5 6
        R: t : c : c 8 16
        R: t : a : * : * 7  R: * : a : a : * 9"""
    )
    third = [1 / 3] * 3
    expected = [[0, 1, 0], third, third, [1, 0, 0], [1, 0, 0], third]
    np.testing.assert_allclose(pomdp.transition.toarray(), expected)
    np.testing.assert_allclose(pomdp.reward, [[0, -3, 0], [-9, 0, -4]])


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("", [1 / 3] * 3),
        ("start include: a 2", [0.5, 0, 0.5]),
        ("START  EXCLUDE : a", [0, 0.5, 0.5]),
        ("start:\n.2 .3\n.5", [0.2, 0.3, 0.5]),
    ],
)
def test_start(read, line, start):
    assert read(f"{HEADER}{line}\n{PLAIN}").start == pytest.approx(start)


def test_without_observations_the_state_is_seen(read):
    text = "discount: 0.5 values: reward states: 2 actions: 2 T: * uniform"
    solution = dfg.solve(read(f"{text} R: 0 : 0 : * : * 1 R: 1 : 1 : * : * 1"))
    assert solution.value == pytest.approx(2)


MDP = "discount: 0.5 values: reward states: 2 actions: 1 T: 0 .25 .75 1 0 "


@pytest.mark.parametrize(
    ("rewards", "expected"),
    [
        ("R: 0 : 0 : 1 4", [3, 0]),
        ("R: 0 : 0 : 1 : 4", [3, 0]),
        ("R: 0 : * : * - 4", [-4, -4]),
        ("R: 0 : 0 4 8", [7, 0]),
        ("R: 0 4 8\n-\n1 + 2", [7, -1]),
        ("R: * : * : * 9 R: 0 : 0 0 4", [3, 9]),
        ("R: 0 : 0 : 1 : * 4", [3, 0]),
        ("R: 0 : 0 : 1 : * : - 4", [-3, 0]),
        ("R: 0 : 0 : 1 0 4", [3, 0]),
        ("R: 0 : 0 4 0 0 8", [7, 0]),
    ],
)
def test_rewards_of_an_mdp(read, rewards, expected):
    assert read(MDP + rewards).reward.tolist() == [expected]


def test_an_mdp_may_start_in_a_numbered_state(read):
    assert read(MDP + "start: 1").start.tolist() == [0, 1]
    for start in "01":
        assert (
            read(f"discount: 0 values: cost states: 1 actions: 1 start: {start} T: 0 1").start == 1
        )


def test_a_colon_before_a_value(read):
    pomdp = read(f"{HEADER}T: * : identity O: * : * : 1 : 1.0 R: t : b : * : * : - 2")
    assert pomdp.observation.toarray().tolist() == [[0, 1]] * 6
    assert pomdp.reward.tolist() == [[0, 0, 0], [0, 2, 0]]


@pytest.mark.parametrize("form", ["T: * identity", "T: * : * 1 0 0", "T: 0 uniform T: 1 uniform"])
def test_the_limit_on_entries(read, set_limit, form):
    set_limit("POMDP_CELLS", 5)
    with pytest.raises(dfg.TooLargeError, match=r"line \d+: .* entries.* limit of 5\."):
        read(HEADER + form)


def test_the_limit_on_lines(read, set_limit):
    set_limit("POMDP_CELLS", 20)
    assert read(HEADER + PLAIN + "\nR: * : * : * : * 0" * 20).discount == 0.5
    with pytest.raises(dfg.TooLargeError, match=r"21 .* lines.* limit of 20\."):
        read(HEADER + PLAIN + "\nR: * : * : * : * 0" * 21)


def test_a_row_that_is_a_little_off_warns(read):
    with pytest.warns(UserWarning, match="line 8: the row T: t : b sums to 0.999"):
        read(f"{HEADER}{PLAIN}T: t : b .333 .333 .333")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + PLAIN + "T: t : b : a 0.5", "line 8: the row T: t : b sums to 1.5"),
        (HEADER + "O: * uniform", "the row T: r : a sums to 0"),
        (HEADER + PLAIN + "T: t : d uniform", "line 8: 'd' is none of the states"),
        (HEADER + PLAIN + "O: t : a 1 0 0", "has 3 values, but needs 2"),
        (HEADER + PLAIN + "R: t : a : a : 0 nan", "not a finite number"),
        (HEADER + PLAIN + "R: t : a : a : 0", "has 1 values, but needs 2"),
        (HEADER + PLAIN + "R: t : a : a 5", "has 1 values, but needs 2"),
        (HEADER + "start: 1\n" + PLAIN, "write 'start include:'"),
        (MDP + "R: 0 : 0 1 2 3", "has 3 values, but needs 2"),
        (HEADER + "states: 4", "line 6: states is given twice"),
        (HEADER.replace("0.5", "1.5"), "at most 1"),
        (HEADER.replace("a b c", "a a"), "distinct names"),
        ("hello " + HEADER, "'hello' is not expected"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(dfg.FileFormatError, match=message):
        read(text)


def test_solve_and_run_take_a_file():
    document = json.loads(command("solve", TIGER, "--json").stdout)
    assert document["value"] == pytest.approx(19.3714, abs=1e-4)
    assert 0 <= document["upper_bound"] - document["value"] < 1e-4
    assert document["action"] == "listen"
    document = json.loads(command("run", TIGER, "--episodes", 1000, "--json").stdout)
    low, high = document["intervals"]["mean_reward"]
    assert low < document["value"] < high
    refused(command("solve", TIGER, "--seconds", -1), "seconds must be")
