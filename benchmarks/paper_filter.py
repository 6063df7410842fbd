"""Play with a filter like the paper's, to see how much of a gap in Table 2 the filter explains.

    python -m benchmarks.paper_filter WORLD METHOD EPISODES

It keeps only q(x) and q(θ), averages the prediction over θ, blurs the start by one random action,
and adds 1e-12 to every likelihood.
"""

import sys

import numpy as np

import dfg
from benchmarks.workloads import paper_settings
from dfg.experiments.estimates import proportion


def successes(world, method, episodes):
    model, settings = world.model, paper_settings(world, method)
    transition, likelihood = model.dense_transition(), np.log(model.dense_observation() + 1e-12)
    ongoing, playing = world.begin(np.arange(episodes)), np.arange(episodes)
    state, theta = (np.tile(b, (episodes, 1)) for b in (world.state_belief(), world.theta_belief()))
    taken = np.full((episodes, model.n_actions), 1 / model.n_actions)
    for left in range(world.max_steps, 0, -1):
        predicted = np.einsum("yxhu,nx,nh,nu->ny", transition, state, theta, taken, optimize=True)
        evidence = likelihood[np.arange(len(likelihood)), ongoing.observe(playing)].sum(axis=1)
        joint = predicted[:, :, None] * theta[:, None, :] * np.exp(evidence)
        joint /= joint.sum(axis=(1, 2), keepdims=True)
        state, theta = joint.sum(axis=2), joint.sum(axis=1)
        options = settings | {"horizon": min(world.horizon, left), "method": method}
        actions = dfg.plan(model, state, theta, **options).action
        ongoing.act(playing, actions)
        going = ~world.is_terminal(ongoing.states[playing], ongoing.thetas[playing])
        playing, state, theta = playing[going], state[going], theta[going]
        taken = np.eye(model.n_actions)[actions[going]]
        if not going.any():
            break
    return world.is_success(ongoing.states, ongoing.thetas)


if __name__ == "__main__":
    name, method, episodes = sys.argv[1:]
    print(name, method, episodes, proportion(successes(dfg.envs.make(name), method, int(episodes))))
