# The model of robot.csv as a description. Copy this file to start your own.
version: 1
horizon: 4
initial: charged
terminal: [stranded]   # entering it ends the episode
reward_family: {name: gaussian, sigma: 1}

# A state has the actions that have an entry. The reward is the action's mean.
transitions:
  - {state: charged, action: clean, next: {charged: 3/4, low: 1/4}, reward: 1}
  - {state: charged, action: wait, next: charged, reward: 0.2}
  - {state: low, action: clean, next: {low: 0.6, stranded: 0.4}, reward: 0.6}
  - {state: low, action: wait, next: low, reward: 0.2}
  - {state: low, action: recharge, next: charged, reward: 0}
