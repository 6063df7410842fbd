"""Reading POMDPX."""

import gzip
import json
import math
import random
import re
import time
import warnings

import pytest
from typer.testing import CliRunner

import dfg
from dfg.cli import app
from tests.io.dense_pomdpx import Dense, chances, random_file, row
from tests.io.round_trips import assert_identical, assert_same_functions, exercise
from tests.problems import DATA, SHARED

PUBLIC = SHARED / "pomdpx"
ANSWERS = json.loads((PUBLIC / "answers.json").read_bytes())["files"] if PUBLIC.exists() else {}
FERRY = (DATA / "ferry.pomdpx").read_text("utf-8")


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "x.pomdpx").write_bytes(text.encode() if isinstance(text, str) else text)
        return dfg.io.read_pomdpx(tmp_path / "x.pomdpx")

    return read


@pytest.mark.parametrize("name", ANSWERS)
def test_public_file(name, tmp_path):
    answer = ANSWERS[name]
    if answer["expect"] == "error":
        with pytest.raises(dfg.FileFormatError, match=r"line \d+: the row of obs_sensor .* sums"):
            dfg.io.read_pomdpx(PUBLIC / name)
        return
    model = dfg.io.read_pomdpx(PUBLIC / name)
    sizes = [*map(len, model.values.values())]
    found = len(sizes), math.prod(sizes), model.n_actions, model.discount
    assert found == tuple(answer[key] for key in ("variables", "states", "actions", "discount"))
    if (PUBLIC / name).stat().st_size < 200_000:  # the others would double the time
        dfg.io.write_pomdpx(model, tmp_path / name)
        assert "sha256" not in (tmp_path / name).read_text("utf-8")
        assert_same_functions(dfg.io.read_pomdpx(tmp_path / name), model)


SOLVED = [
    "Tiger",
    "argue-small_full",
    "biocontrol_agents_10_4_4",
    "functional_imitation",
    "rockSample-3_1",
]


@pytest.mark.parametrize("name", [f"{name}.pomdpx" for name in SOLVED if ANSWERS])
def test_public_value(name):
    value = dfg.solve(dfg.io.read_pomdpx(PUBLIC / name), tolerance=1e-3).value
    assert [value, value] == pytest.approx(ANSWERS[name]["sarsop_bounds"], rel=2e-3)


def assert_agrees(model, text, rng):
    dense = Dense(text)
    names, actions = dense.by_slot(None), dense.actions()
    assert len(actions) == model.n_actions
    for _ in range(30):
        u, at = rng.randrange(len(actions)), [rng.randrange(len(dense.values[x])) for x in names]
        where = actions[u] | dict(zip(names, at, strict=True))
        expected = [math.prod(dense.each(section, where)) for section in ("Ini", "Sta", "Obs")]
        expected.append(sum(dense.each("Rew", where)))
        assert chances(model.compiled, u, at) == pytest.approx(expected, abs=1e-12)


def test_random_files_agree_with_their_full_tables(read, tmp_path):
    for seed in range(40):
        model = read(text := random_file(rng := random.Random(seed)))
        assert_agrees(model, text, rng)
        exercise(model)
        dfg.io.write_pomdpx(model, tmp_path / "copy")
        assert_agrees(model, (tmp_path / "copy").read_text("utf-8"), rng)
        assert_agrees(dfg.io.read_pomdpx(tmp_path / "copy"), text, rng)


def test_the_sample():
    model = dfg.io.read_pomdpx(DATA / "ferry.pomdpx")
    assert [*model.values] == ["bank", "tide", "ice"]
    assert model.values["ice"] == ("s0", "s1", "s2")
    assert model.actions == (("wait", "off"), ("wait", "on"), ("cross", "off"), ("cross", "on"))
    assert model.outcomes["gauge"] == ("shallow", "deep", None)
    assert row(model.compiled.sensors[0], -1, []) == {2: 1}
    assert model.scope.seen == (True, False, False)
    assert_agrees(model, FERRY, random.Random(0))


def test_an_agent_filters_the_sample():
    agent = dfg.Agent(dfg.io.read_pomdpx(DATA / "ferry.pomdpx"))
    agent.observe({"bank": "near"})
    assert agent.marginals["tide"] == pytest.approx([0.6, 0.4])
    agent.observe({"bank": "near", "gauge": "deep"}, last_action=("wait", "on"))
    low, high = 0.1 * (0.6 * 0.7 + 0.4 * 0.4), 0.8 * (0.6 * 0.3 + 0.4 * 0.6)
    assert agent.marginals["tide"][0] == pytest.approx(low / (low + high))


def test_the_command_solves_the_sample():
    arguments = ["solve", str(DATA / "ferry.pomdpx"), "--horizon", "1", "--json"]
    found = json.loads(CliRunner().invoke(app, arguments).stdout)
    # From the near bank, a crossing pays 5 at high tide and -2 at low. From the far, it waits.
    assert found["value"] == pytest.approx(0.75 * (0.4 * 5 - 0.6 * 2))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: ("\n  " + text.replace("\n", "\r\n")).encode("utf-8-sig"),
        lambda text: text.replace("UTF-8", "UTF-16").encode("utf-16"),
        lambda text: (
            text.replace("UTF-8", "ISO-8859-1").replace("river", "rivière").encode("latin1")
        ),
        lambda text: text.replace("<pomdpx", '<!DOCTYPE pomdpx SYSTEM "absent.dtd"><pomdpx'),
        lambda text: text.replace("river", "<b>river</b>").replace("0.75 ", "7.5<!-- x -->E-1\t"),
        lambda text: text.replace("identity", "\nIdentity ").replace('"true"', '"1"'),
        lambda text: text.replace("<Parent>null</Parent>", "").replace(' type="TBL"', ""),
        lambda text: text.replace("* - * -", "* - - -"),
    ],
)
def test_other_spellings(saved, read):
    assert_identical(read(saved(FERRY)), read(FERRY))


def test_names_that_would_clash_stay_whole(read):
    assert [*read(FERRY.replace("gauge", "tide")).values] == ["bank_0", "tide_0", "ice"]
    assert read(FERRY.replace("shallow", "None")).outcomes["gauge"] == (None, "deep")


@pytest.mark.parametrize(
    ("old", "new", "line", "fault"),
    [
        ("<Discount>0.9</Discount>", "", 2, "has no <Discount>"),
        (">0.9<", ">1.1<", 4, "at most 1"),
        (">0.9<", ">0,9<", 4, "'0,9' is not"),
        ("<Variable>", "<Horizon>3</Horizon><Variable>", 5, "<Horizon> is one solver's"),
        ("<Variable>", "<HasTerminal/><Variable>", 5, "<HasTerminal> is one solver's"),
        ("<Variable>", "<TerminalStateReward/><Variable>", 5, "<TerminalStateReward> is one"),
        ("<Var>tide_1", "<Dependency/><Var>tide_1", 41, "<Dependency> is one solver's"),
        ("<Variable>", "<Discount>1</Discount><Variable>", 5, "only one <Discount>"),
        ('"TBL"', '"DD"', 20, 'type="DD"'),
        ('"TBL"', '"CONT"', 20, 'type="CONT"'),
        (">3<", ">CONT<", 10, "not 'CONT'"),
        (">3<", ">0<", 10, "above 0"),
        ("fullyObs", "fullyobs", 6, "does not read fullyobs"),
        ('"true"', '"yes"', 6, "true or false"),
        ('"new_ice"', '"ice"', 10, "'ice' is declared twice"),
        ("low high", "low low", 9, "'low' is listed twice"),
        ("low high", "low *", 9, "not * or -"),
        ("</Variable>", "</Variables>", 16, "mismatched tag"),
        ("UTF-8", "Klingon", 1, "encoding"),
        ("<pomdpx", '<!DOCTYPE p [<!ENTITY a "b">]><pomdpx', 2, "never expands entities"),
        ("river", "&river;", 3, "undefined entity"),
        ("far s2 s1", "far s2 s01", 51, "'s01' is not a value of new_ice"),
        ("far s2 s1", "far s2 1", 51, "'1' is not a value"),
        ("far s2 s1", "far s2", 51, "has 2 values, but needs 3"),
        ("0.7 0.3 0.4 0.6", "0.7 0.3", 43, "has 2 numbers, but its <Instance> needs 4"),
        ("0.4 0.6", "\n1.4 -0.4", 44, "'-0.4' is not a non-negative"),
        ("5 3 -1", "5 nan -1", 69, "'nan' is not a finite"),
        ("0.4 0.6", "0.4 0.7", 43, "tide_1 for tide_0 = high sums to 1.1"),
        ("0.4 0 0", "0.4 0.5 0", 24, "tide_0 ice for bank_0 = near sums to 1.5"),
        ("off * *", "off low *", 56, "for lamp = off, tide_1 = high sums to 0"),
        ("* - * -", "* * * -", 36, "identity needs"),
        ("lamp tide_1", "lamp tide_0", 57, "tide_0 is a vnamePrev"),
        ("lamp tide_1", "lamp moon", 57, "'moon' is not declared"),
        ("lamp tide_1", "lamp lamp", 57, "names lamp twice"),
        ("bank_1 ice<", "tide_1 ice<", 47, "new_ice cannot depend on tide_1"),
        ("<Var>oil", "<Var>fare", 72, "a second table for fare"),
        ('"oil"/>', '"oil"/><RewardVar vname="tip"/>', 64, "tip has no table"),
    ],
)
def test_refusals(old, new, line, fault, read):
    with pytest.raises(dfg.FileFormatError, match=rf"x.pomdpx, line {line}: .*{re.escape(fault)}"):
        read(FERRY.replace(old, new, 1))


def test_stray_text_is_reported_once(read):
    with pytest.warns(UserWarning, match="line 21: the text '0.5' in <Entry>") as caught:
        read(FERRY.replace("</Entry>", "0.5</Entry>"))
    assert len(caught) == 1


def test_lines_count_from_before_the_declaration(read):
    with pytest.raises(dfg.FileFormatError, match="line 6: the discount"):
        read("\n\n" + FERRY.replace(">0.9<", ">2<"))


def test_an_entity_of_an_unread_dtd_is_not_dropped(read):
    text = FERRY.replace("<pomdpx", '<!DOCTYPE pomdpx SYSTEM "absent.dtd"><pomdpx')
    with pytest.raises(dfg.FileFormatError, match="line 4: dfg never expands"):
        read(text.replace(">0.9<", ">0.&nine;<"))


def test_rows_near_1_are_rescaled(read):
    start = read(FERRY.replace("0.75", "0.750001")).compiled.starts[0]
    assert start.weight.sum() == pytest.approx(1, abs=1e-15)
    with pytest.warns(UserWarning, match="line 43: .* sums to 1.001") as caught:
        model = read(FERRY.replace("0.7 0.3 0.4 0.6", "0.701 0.3 0.401 0.6"))
    assert len(caught) == 1
    assert row(model.compiled.steps[1], 0, [0, 0]) == pytest.approx({0: 701 / 1001, 1: 300 / 1001})


def table(own, parents, *entries):
    tag = "Func" if own == "r" else "CondProb"
    listed = "".join(
        f"<Entry><Instance>{a}</Instance><ProbTable>{b}</ProbTable></Entry>" for a, b in entries
    )
    return (
        f"<{tag}><Var>{own}</Var><Parent>{parents}</Parent><Parameter>{listed}</Parameter></{tag}>"
    )


def switches(n, rules=(), *, size=2, seen=(), start=None, n_choices=1):
    """Variables that never change. Each rule is a dict of their values, and its reward."""
    names, count = [f"x{v}" for v in range(n)], f"<NumValues>{size}</NumValues>"
    declared = [
        f'<StateVar vnamePrev="{x}" vnameCurr="{x}n" fullyObs="{v in seen}">{count}</StateVar>'
        for v, x in enumerate(names)
    ]
    declared += [
        f'<ActionVar vname="u{i}"><NumValues>2</NumValues></ActionVar>' for i in range(n_choices)
    ]
    steps = "".join(table(f"{x}n", x, ("- -", "identity")) for x in names)
    start = table(" ".join(names), "null", ("* " * n, "uniform")) if start is None else start
    entries = [(" ".join(rule.get(v, "*") for v in range(n)), paid) for rule, paid in rules]
    return (
        f'<pomdpx><Discount>0.5</Discount><Variable>{"".join(declared)}<RewardVar vname="r"/>'
        f"</Variable><InitialStateBelief>{start}</InitialStateBelief><StateTransitionFunction>"
        f"{steps}</StateTransitionFunction><RewardFunction>{table('r', ' '.join(names), *entries)}"
        "</RewardFunction></pomdpx>"
    )


def test_nothing_is_expanded(read):
    """The last variable chooses which of the others counts, and all share one start."""
    rules = [({39: f"s{v}", v: "s1"}, v + 1) for v in range(3)] + [({5: "-"}, "0 0 0")]
    model = read(switches(40, rules[::-1], size=3))
    assert model.compiled.rewards[0].reads() == [0, 1, 2, 39]
    assert model.compiled.rewards[0].slot[-1] == 39
    assert [len(start.slot) for start in model.compiled.starts] == [1] * 40
    assert model.n_hypotheses == 3**40


def test_seen_variables_are_read_first(read):
    rules = [({0: "s1", 2: "s1"}, 1), ({0: "s0"}, 2)]
    (term,) = read(switches(3, rules, seen=[2])).compiled.rewards
    assert term.slot[term.roots[0]] == 2


def test_a_long_path(read, tmp_path):
    text = switches(1100, [(dict.fromkeys(range(1100), "s1"), 1)], seen=range(1100), start="")
    dfg.io.write_pomdpx(model := read(text), tmp_path / "copy")
    assert len(model.compiled.rewards[0].reads()) == 1100


def test_starts(read):
    assert row(read(switches(1, seen=[0], start="")).compiled.starts[0], 0, []) == {0: 0.5, 1: 0.5}
    with pytest.raises(dfg.FileFormatError, match="x0 has no table in <InitialStateBelief>"):
        read(switches(2, seen=[0], start=""))
    circle = table("x0", "x1", ("- -", "identity")) + table("x1", "x0", ("- -", "identity"))
    with pytest.raises(dfg.FileFormatError, match=r"line 1: .* in a circle"):
        read(switches(2, seen=[0, 1], start=circle))


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (switches(1, size="9" * 5000), "values of all variables"),
        (switches(1, n_choices=40), "parts of joint actions"),
        (switches(90), "joint values in one start"),
        (switches(60, [({v: "s1", 30 + v: "s1"}, v) for v in range(30)]), "beyond 10 for each"),
    ],
    ids=range(4),
)
def test_small_files_that_would_blow_up(text, fault, read, set_limit):
    set_limit("POMDPX_GROWTH", 100_000)
    started = time.process_time()
    with pytest.raises(dfg.TooLargeError, match=f"line 1: .*{fault}"):
        read(text)
    assert time.process_time() - started < 2


@pytest.mark.parametrize("limit", ["BYTES", "MARKUP", "ELEMENTS", "VALUES", "STEPS"])
def test_limits(limit, read, set_limit):
    set_limit(f"POMDPX_{limit}", 10)
    with pytest.raises(dfg.TooLargeError, match=r"x\.pomdpx.* pass the limit of 10\b"):
        read(FERRY.replace("<Variable>", f"<!--{' ' * 2**20}--><Variable>"))


def mutated(text, rng):
    pieces = re.findall(r"<[^>]*>|[^<\s]+|\s+", text)
    odd = ["*", "-", "identity", "uniform", "null", "", "&", "\0"]
    odd += ["0", "1e308", "1e-320", "-1", "²"]
    for _ in range(rng.randint(1, 2)):
        kind = rng.random()
        places = [i for i, piece in enumerate(pieces) if kind < 0.2 or piece.strip()[:1] not in "<"]
        at, other = rng.choices(places, k=2)
        pieces[at] = rng.choice(odd) if rng.random() < 0.5 else pieces[other]
    lines = "".join(pieces).splitlines()
    if rng.random() < 0.3:
        lines[rng.randrange(len(lines))] = rng.choice(["", rng.choice(lines)])
    return "\n".join(lines)


def test_a_damaged_file_is_refused_or_sound(read):
    rng = random.Random(0)
    for _ in range(300):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            try:
                model = read(mutated(FERRY, rng))
            except dfg.DfgError as error:
                assert re.search(r"x\.pomdpx, line \d", str(error))  # noqa: PT017
            else:
                exercise(model)
