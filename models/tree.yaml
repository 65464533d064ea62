# The tree in Figure 1 of Tirinzoni, Pirotta and Lazaric, with one paying leaf.
# The lower bound is 220, and 60 without the dynamics constraint.
version: 1
horizon: 3
initial: root
transitions:
  # A node is named after the turns that lead to it. A reward that is left out is 0.
  - {state: root, action: left, next: L}
  - {state: root, action: right, next: R}
  - {state: L, action: left, next: LL}
  - {state: L, action: right, next: LR}
  - {state: R, action: left, next: RL}
  - {state: R, action: right, next: RR}
  # The leaves are played at the last stage, so where they lead does not matter.
  - {state: LL, action: left, next: LL, reward: 0.1}   # epsilon
  - {state: LL, action: right, next: LL}
  - {state: LR, action: left, next: LR}
  - {state: LR, action: right, next: LR}
  - {state: RL, action: left, next: RL}
  - {state: RL, action: right, next: RL}
  - {state: RR, action: left, next: RR}
  - {state: RR, action: right, next: RR, reward: 0}   # kappa
