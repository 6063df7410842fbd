"""Point-based value iteration: walk forwards to find beliefs, then back them up in reverse.

A *probe* is a trial of heuristic search value iteration, and tightens both bounds. A *rehearsal*
is a simulated episode, as in forward search value iteration, and raises the lower one.

With a long horizon, trials renew only one belief's vector in each stage, which then outshines the
others by all that was gained later. So a *pass* backs a whole pool of beliefs up, stage by stage.
"""

from typing import Any, NamedTuple

from dfg.core import Array
from dfg.protocol.control import Form
from dfg.protocol.lookahead import ACTION, Beliefs, Process, SearchBackend, fields
from dfg.schemes.lookahead.lower import (
    ROUNDING,
    Desk,
    best_on,
    branched,
    later_value,
    mean_of,
    shelve,
    write_vector,
)
from dfg.schemes.lookahead.shelves import Shelves, note_at
from dfg.schemes.lookahead.upper import Ceiling, informed_value, lower_ceiling, upper_value
from dfg.schemes.luck import uniform

# Each rehearsal has one of these rates. At that rate it turns from the best known policy to the
# best action for its true state, or back. It acts at random at a share of that rate, and more often
# early on, where a better plan would change most.
EXPLORATION_RATES, RANDOM_SHARE, RANDOM_AT_FIRST = (0.02, 0.1, 0.5), 0.3, 0.7
UNTHINKABLE = -1e50  # an action that is worth less is forbidden somewhere in the belief

# The caller sets `probes`, `root` (the openings' stage), `target` (a gap that ends a walk) and
# `negligible` (a chance that counts as none); and `pass_stage` to 1, to begin a pass. The rest is
# where the trial stands.
WALKER = fields(
    "probes root seed n_trials depth is_returning state is_informed "
    "n_news n_met pass_stage pass_row",
    "target negligible margin exploration",
)


class Bounds(NamedTuple):
    vectors: Shelves
    archive: Shelves
    ceiling: Ceiling


class Trials(NamedTuple):
    walker: Any
    openings: Beliefs
    path: Beliefs
    met: Beliefs  # those of the rehearsals, while there is room
    pool: Beliefs
    news: Array  # the vectors made in this call, end to end, as `shelve` takes them


@Form.IN_PLACE
def search(
    backend: SearchBackend,
    process: Process,
    bounds: Bounds,
    trial: Trials,
    desk: Desk,
    heard: Array,
    until: float,
) -> tuple[float, float]:
    """Take in another thread's news, and work `until` a count; both bounds on the openings."""
    walker, at = trial.walker, 0
    while at < len(heard):
        shelve(bounds.vectors, bounds.archive, process.first, heard[at:], desk.work)
        at += _news_length(process.first, int(heard[at + 1]))

    walker.n_news, room = 0, len(trial.news) - len(process.reward) - 3
    while desk.work[0] < until and walker.n_news <= room:
        if walker.pass_stage > 0:
            beliefs, row, stage = trial.pool, walker.pass_row, walker.pass_stage
            walker.pass_row = (row + 1) % len(beliefs.rows)
            walker.pass_stage = (stage + (walker.pass_row == 0)) % (walker.root + 1)
        elif walker.is_returning and walker.depth > 0:
            walker.depth -= 1
            beliefs, row, stage = trial.path, walker.depth, max(walker.root - walker.depth, 0)
            walker.n_met += _append(trial.met, walker.n_met, beliefs, row, 0.0)
        else:
            _walk(backend, process, bounds, trial.walker, trial.openings, trial.path, desk)
            continue
        news = trial.news[walker.n_news :]
        walker.n_news += _back_up(backend, process, bounds, stage, beliefs, row, desk, news)
        if walker.probes:
            lower_ceiling(backend, process, bounds.ceiling, stage, beliefs, row, desk)

    lower = upper = 0.0
    for row in range(len(trial.openings.rows)):
        lower += best_on(backend, bounds.vectors, walker.root, trial.openings, row, desk)
        if walker.probes:
            upper += upper_value(backend, bounds.ceiling, walker.root, trial.openings, row, desk)
    return lower, upper


def _news_length(firsts: Array, block: int) -> int:
    return 3 + firsts[block + 1] - firsts[block]


def _back_up(
    backend: SearchBackend,
    process: Process,
    bounds: Bounds,
    stage: int,
    path: Beliefs,
    row: int,
    desk: Desk,
    news: Array,
) -> int:
    """Add a vector if one step of look-ahead improves a belief; the length of that `news`, or 0."""
    vectors, n_actions = bounds.vectors, len(process.sensor)
    known, belief = best_on(backend, vectors, stage, path, row, desk), path.rows[row]
    best = known = known + ROUNDING * abs(known)
    likeliest, chosen, n_chosen = _action_of(vectors, stage, belief), -1, 0
    for i in range(n_actions):
        action = (likeliest + i) % n_actions
        if mean_of(bounds.ceiling.informed[stage], action, path, row) > best:
            value, count = branched(backend, process, stage, path, row, action, desk)
            value += process.discount * later_value(backend, vectors, stage, count, desk)
            if value > best:
                best, chosen, n_chosen = value, action, count
                for k in range(count):
                    desk.chosen[k] = desk.branches.rows[k]
    if chosen >= 0:
        block, value = belief.block, 0.0
        news[0], news[1], news[2], branches = stage, block, chosen, desk.chosen[:n_chosen]
        write_vector(backend, process, vectors, stage, block, chosen, branches, desk, news[3:])
        for e in range(belief.start, belief.end):
            value += path.weight[e] * news[3 + path.state[e] - process.first[block]]
        if value > known:  # without what is faint, the branches only estimate it
            shelve(vectors, bounds.archive, process.first, news, desk.work)
            return _news_length(process.first, block)
    return 0


def _action_of(vectors: Shelves, stage: int, belief: Any) -> int:
    """The first action of the belief's best policy. The fixed ones start with the blind ones."""
    if belief.column < vectors.n_fixed:
        return belief.column
    return int(vectors.values[note_at(vectors.index[stage, belief.block], ACTION, belief.column)])


def _walk(
    backend: SearchBackend,
    process: Process,
    bounds: Bounds,
    walker: Any,
    openings: Beliefs,
    path: Beliefs,
    desk: Desk,
) -> None:
    """Add a belief to the path, or turn back."""
    stage, is_endless = max(walker.root - walker.depth, 0), len(process.haste) == 1
    if walker.depth == 0:
        _begin(walker)
        choices, count, action = openings, len(openings.rows), -1
    else:
        row, before = walker.depth - 1, stage if is_endless else stage + 1
        if walker.probes:
            action = lower_ceiling(backend, process, bounds.ceiling, before, path, row, desk)[1]
        else:
            action = _rehearsed_action(backend, bounds, before, walker, path, desk)
        choices, count = desk.branches, 0
        if action >= 0 and (is_endless or stage > 0):
            count = branched(backend, process, before, path, row, action, desk)[1]
        walker.margin = min(walker.margin, 1e100) / max(process.discount, 1e-100)

    chosen, total = -1, 0.0
    if walker.probes:  # a branch, by how far its gap is over the margin
        for row in range(count):
            lower = best_on(backend, bounds.vectors, stage, choices, row, desk)
            upper = upper_value(backend, bounds.ceiling, stage, choices, row, desk)
            excess = upper - lower - walker.margin * choices.rows[row].chance
            if excess > ROUNDING * abs(lower) and choices.rows[row].chance > walker.negligible:
                total += excess
                chosen = row if uniform(walker) * total <= excess else chosen
    elif count > 0:
        chosen = _simulated(process, walker, action, choices, count)
    goes_on = chosen >= 0 and _append(path, walker.depth, choices, chosen, walker.negligible)
    walker.depth, walker.is_returning = walker.depth + goes_on, not goes_on


def _begin(walker: Any) -> None:
    walker.n_trials += 1
    walker.margin = walker.target
    walker.exploration = EXPLORATION_RATES[int(uniform(walker) * len(EXPLORATION_RATES))]
    walker.is_informed = uniform(walker) < walker.exploration


def _rehearsed_action(
    backend: SearchBackend, bounds: Bounds, stage: int, walker: Any, path: Beliefs, desk: Desk
) -> int:
    """Or -1 where there is too little to gain."""
    table = bounds.ceiling.informed[stage]
    row, n_actions = walker.depth - 1, table.shape[1]
    lower = best_on(backend, bounds.vectors, stage, path, row, desk)
    upper, informed = informed_value(backend, bounds.ceiling, stage, path, row, desk)
    if upper - lower <= max(walker.margin, ROUNDING * abs(lower)):
        return -1
    action = _action_of(bounds.vectors, stage, path.rows[row])
    if walker.is_informed:
        action = 0
        for other in range(n_actions):
            action = other if table[walker.state, other] > table[walker.state, action] else action
    if uniform(walker) < walker.exploration * RANDOM_SHARE + RANDOM_AT_FIRST / walker.depth:
        action = int(uniform(walker) * n_actions)
    if uniform(walker) < walker.exploration:
        walker.is_informed = 1 - walker.is_informed
    is_usable = action < n_actions and mean_of(table, action, path, row) > UNTHINKABLE
    return action if is_usable else informed


def _simulated(process: Process, walker: Any, action: int, choices: Beliefs, count: int) -> int:
    """Move the true state, or draw the first; the branch that it shows, or -1 at the end."""
    target, chosen, total = -1, -1, 0.0
    if action >= 0:
        moves, row, left = (
            process.moves,
            walker.state * len(process.sensor) + action,
            uniform(walker),
        )
        for e in range(moves.start[row], moves.start[row + 1]):
            left -= moves.value[e]
            if left < 0 and target < 0:
                target = moves.column[e]
    for row in range(count):
        for e in range(choices.rows[row].start, choices.rows[row].end):
            if action < 0 or choices.state[e] == target:
                total += choices.weight[e]
                if uniform(walker) * total <= choices.weight[e]:
                    chosen, walker.state = row, choices.state[e]
    return chosen


def _append(out: Beliefs, n: int, beliefs: Beliefs, row: int, negligible: float) -> bool:
    """Put a belief after the first `n`, normalised and without negligible states, if it fits."""
    given, start = beliefs.rows[row], out.rows[n - 1].end if n else 0
    if n == len(out.rows) or start + given.end - given.start > len(out.state):
        return False
    end, total = start, 0.0
    for e in range(given.start, given.end):
        if beliefs.weight[e] > negligible * given.chance:
            out.state[end], out.weight[end] = beliefs.state[e], beliefs.weight[e]
            end, total = end + 1, total + beliefs.weight[e]
    for e in range(start, end):
        out.weight[e] /= total
    out.rows[n].start, out.rows[n].end, out.rows[n].block = start, end, given.block
    return end > start
