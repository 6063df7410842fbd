"""Random small POMDPX files, and an independent reading of them into full tables."""

import itertools
import math
from xml.etree import ElementTree

import numpy as np


class Dense:
    """`tables` has, for each section, a list of (Var's names, all the axes' names, an array)."""

    def __init__(self, text):
        root = ElementTree.fromstring(text)
        self.values, self.names = {}, {"StateVar": [], "ObsVar": [], "ActionVar": []}
        for x in (x for x in root.find("Variable") if len(x)):
            words = x[0].text.split()
            if x[0].tag == "NumValues":
                words = [f"{x.tag[0].lower()}{i}" for i in range(int(words[0]))]
            names = [x.get(key) for key in ("vname", "vnamePrev", "vnameCurr") if x.get(key)]
            self.values |= dict.fromkeys(names, words)
            self.names[x.tag].append(names if x.tag == "StateVar" else names[0])
        sections = [x for x in root if x.tag.endswith(("Belief", "Function"))]
        self.tables = {x.tag[:3]: [*map(self._table, x)] for x in sections}

    def _table(self, element):
        own = element.findtext("Var").split() if element.tag == "CondProb" else []
        axes = [name for name in element.findtext("Parent").split() if name != "null"] + own
        table = np.zeros([len(self.values[name]) for name in axes])
        for instance, numbers in element.iter("Entry"):
            tokens, word = (instance.text or "").split(), numbers.text.strip()
            dashes = [axis for axis, token in enumerate(tokens) if token == "-"]
            shape = [table.shape[axis] for axis in dashes]
            if word == "uniform":
                block = np.ones(shape) / math.prod(table.shape[-len(own) :])
            else:
                block = np.eye(shape[0]) if word == "identity" else np.array(word.split(), float)
            for cell in np.ndindex(table.shape):
                pairs = zip(tokens, axes, cell, strict=True)
                if all(token in ("*", "-", self.values[name][i]) for token, name, i in pairs):
                    table[cell] = block.reshape(shape)[tuple(cell[axis] for axis in dashes)]
        return own, axes, table

    def each(self, section, at):
        """The number in each of a section's tables, at these positions by name."""
        return [table[*map(at.get, axes)] for _, axes, table in self.tables.get(section, [])]

    def actions(self):
        names = self.names["ActionVar"]
        joint = itertools.product(*(range(len(self.values[name])) for name in names))
        return [dict(zip(names, positions, strict=True)) for positions in joint]

    def by_slot(self, n):
        """The names of the slots of a model that has the first n variables."""
        old, new = zip(*self.names["StateVar"][:n], strict=True)
        return [*old, *new, *self.names["ObsVar"]]


def row(diagram, root, at):
    """A diagram's leaf at these positions by slot, as a dict."""
    entries = diagram.entries(diagram.reached(diagram.roots[root], dict(enumerate(at))))
    return dict(zip(diagram.target[entries].tolist(), diagram.weight[entries], strict=True))


def chances(compiled, u, at):
    """Of the start, the move and the outcomes at these positions by slot; and the reward."""
    n = len(compiled.sizes)
    old, new, shown = at[:n], at[n : 2 * n], at[2 * n :]
    return [
        math.prod(row(d, 0, old * 2).get(x, 0) for d, x in zip(compiled.starts, old, strict=True)),
        math.prod(row(d, u, at).get(x, 0) for d, x in zip(compiled.steps, new, strict=True)),
        math.prod(row(d, u, new).get(y, 0) for d, y in zip(compiled.sensors, shown, strict=True)),
        sum(row(d, u, at)[0] for d in compiled.rewards),
    ]


def random_file(rng):
    """From a `random.Random`."""
    n, sizes = rng.randint(1, 3), {}
    seen = [rng.random() < 0.4 for _ in range(n)]
    old, new = ([f"x{v}_{t}" for v in range(n)] for t in (0, 1))
    sensors, choices = ([f"{c}{k}" for k in range(rng.randint(c == "u", 2))] for c in "yu")
    for names in [*zip(old, new, strict=True), *zip(sensors + choices)]:
        sizes |= dict.fromkeys(names, rng.choice([1, 2, 2, 3, 3]))

    def values(name):
        return f"<ValueEnum>{' '.join(f'v{i}' for i in range(sizes[name]))}</ValueEnum>"

    def distribution(size):
        weights = [rng.choice([0, 0, 1, 3]) for _ in range(size)]
        weights[rng.randrange(size)] += 1
        return [weight / sum(weights) for weight in weights]

    def entries(parents, own):
        """Rows stay whole, though often through several entries."""
        cells = [*itertools.product(*([f"v{i}" for i in range(sizes[x])] for x in own))]
        for i in range(rng.randint(1, 5)):
            named = [[f"v{rng.randrange(sizes[x])}"] * 2 * (i > 0 or not own) for x in parents]
            tokens = [rng.choice(["*", "-", *option]) for option in named]
            dashed = [sizes[x] for x, token in zip(parents, tokens, strict=True) if token == "-"]
            rows, kind = [distribution(len(cells)) for _ in range(math.prod(dashed))], rng.random()
            if not own:
                yield tokens, [rng.choice([0, -1, 2.5]) for _ in rows]
            elif len(own) == 1 and dashed == [len(cells)] and kind < 0.5:
                yield [*tokens, "-"], [" identity "]
            elif kind < 0.2:
                yield [*tokens, *rng.choices("*-", k=len(own))], ["uniform"]
            elif kind < 0.6:
                yield [*tokens, *"-" * len(own)], [p for row in rows for p in row]
            else:
                erases = rng.random() < 0.5
                yield [*tokens, *"*" * len(own)], [0 if erases else 7] * len(rows)
                for cell, column in zip(cells, zip(*rows, strict=True), strict=True):
                    if any(column) or not erases:
                        yield [*tokens, *cell], column

    def table(own, choices, name=None):
        parents = rng.sample(choices, rng.randint(0, min(4, len(choices))))
        tag, numbers = ("CondProb", "ProbTable") if own else ("Func", "ValueTable")
        listed = "\n".join(
            f"<Entry><Instance>{' '.join(tokens)}</Instance>"
            f"<{numbers}>{' '.join(map(str, text))}</{numbers}></Entry>"
            for tokens, text in entries(parents, own)
        )
        head = f"<Var>{name or ' '.join(own)}</Var><Parent>{' '.join(parents) or 'null'}</Parent>"
        return f"<{tag}>{head}<Parameter>\n{listed}</Parameter></{tag}>"

    shown, shown_next = ([*itertools.compress(names, seen)] for names in (old, new))
    hidden = rng.sample([x for x in old if x not in shown], n - len(shown))
    groups = [hidden] if hidden and rng.random() < 0.6 else [[x] for x in hidden]
    sections = {
        "Variable": [
            *(
                f'<StateVar vnamePrev="{a}" vnameCurr="{b}" fullyObs="{s}">{values(a)}</StateVar>'
                for a, b, s in zip(old, new, seen, strict=True)
            ),
            *(f'<ObsVar vname="{y}">{values(y)}</ObsVar>' for y in sensors),
            *(f'<ActionVar vname="{u}">{values(u)}</ActionVar>' for u in choices),
            '<RewardVar vname="r0"/><RewardVar vname="r1"/>',
        ],
        "InitialStateBelief": [table([x], shown[:i]) for i, x in enumerate(shown)]
        + [table(group, shown) for group in groups],
        "StateTransitionFunction": [
            table([x], choices + old + shown_next * (x not in shown_next)) for x in new[::-1]
        ],
        "ObsFunction": [table([y], choices + new) for y in sensors],
        "RewardFunction": [table([], choices + old + new + sensors, r) for r in ("r1", "r0")],
    }
    body = "\n".join(f"<{tag}>{''.join(parts)}</{tag}>" for tag, parts in sections.items())
    return f"<pomdpx><Discount>0.9</Discount>\n{body}</pomdpx>"
