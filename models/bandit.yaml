# Three Bernoulli arms. With one stage, the lower bound is that of Lai and Robbins: 1.23817.
version: 1
horizon: 1
initial: casino
reward_family: bernoulli
transitions:
  - {state: casino, action: poor, next: casino, reward: 0.1}
  - {state: casino, action: fair, next: casino, reward: 0.5}
  - {state: casino, action: good, next: casino, reward: 0.9}
