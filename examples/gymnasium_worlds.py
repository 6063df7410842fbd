"""Play Gymnasium's own Taxi and slippery lake from their transition tables."""

import gymnasium
import numpy as np

import dfg.gym

taxi = max(name for name in gymnasium.registry if name.startswith("Taxi-"))
for name, horizon in ((taxi, 20), ("FrozenLake-v1", 100)):
    env = gymnasium.make(name)
    model, anywhere = dfg.gym.from_table(env)
    agent = dfg.Agent(model, anywhere, horizon=horizon, max_steps=env.spec.max_episode_steps)
    returns = np.zeros(30)
    for episode in range(len(returns)):
        agent.reset()
        observation, _ = env.reset(seed=episode)
        ended = cut_short = False
        while not (ended or cut_short):
            try:
                action = agent.step(observation)
            except dfg.UnreachableGoalError:  # too few steps are left
                break
            observation, reward, ended, cut_short, _ = env.step(action)
            returns[episode] += reward
    print(f"{name}: mean return {returns.mean():.2f} over {len(returns)} episodes")
    assert returns.mean() > 0.5
