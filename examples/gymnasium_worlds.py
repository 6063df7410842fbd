"""Play Gymnasium's own Taxi and slippery lake from their transition tables."""

import gymnasium
import numpy as np

import dfg.gym

taxi = max(name for name in gymnasium.registry if name.startswith("Taxi-"))
for name in taxi, "FrozenLake-v1":
    env = gymnasium.make(name)
    agent = dfg.Agent(dfg.gym.from_table(env).model)
    returns = np.zeros(30)
    for episode in range(len(returns)):
        agent.reset()
        observation, _ = env.reset(seed=episode)
        ended = cut_short = False
        while not (ended or cut_short):
            observation, reward, ended, cut_short, _ = env.step(agent.step(observation))
            returns[episode] += reward
    print(f"{name}: mean return {returns.mean():.2f} over {len(returns)} episodes")
    assert returns.mean() > 0.5
