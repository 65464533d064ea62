# RiverSwim, after Strehl and Littman. Left drifts surely to a small reward;
# right fights the current towards a large one.
version: 1
horizon: 20
states: 6   # a count: the states are 0 to 5
actions: [left, right]
initial: 0
transitions:
  - {state: 0, action: left, next: 0, reward: 0.005}
  - {state: 1, action: left, next: 0}
  - {state: 2, action: left, next: 1}
  - {state: 3, action: left, next: 2}
  - {state: 4, action: left, next: 3}
  - {state: 5, action: left, next: 4}
  - {state: 0, action: right, next: {0: 0.7, 1: 0.3}}
  - {state: 1, action: right, next: {0: 0.1, 1: 0.6, 2: 0.3}}
  - {state: 2, action: right, next: {1: 0.1, 2: 0.6, 3: 0.3}}
  - {state: 3, action: right, next: {2: 0.1, 3: 0.6, 4: 0.3}}
  - {state: 4, action: right, next: {3: 0.1, 4: 0.6, 5: 0.3}}
  - {state: 5, action: right, next: {4: 0.7, 5: 0.3}, reward: 1}
