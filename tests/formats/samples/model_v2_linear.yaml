version: 2
horizon: 2
states: ['no', '01', été]
actions: [a, b]
initial: {'no': 0.75, '01': 0.25}
reward_family: {name: gaussian}
terminal: [été]
precision: 1.0e-07
grid_shape: [1, 3]
warnings: [A note.]
transitions:
  - {state: 'no', action: a, reward: 0.1, sigma: 1.0}
  - {state: 'no', action: a, stage: 0, next: {'no': 0.3333333333333333, '01': 0.6666666666666666}}
  - {state: 'no', action: a, stage: 1, next: 'no'}
  - {state: 'no', action: b, reward: 0.2, sigma: 2.0, available: false}
  - {state: 'no', action: b, stage: 0, next: été}
  - {state: '01', action: a, reward: 0.3, sigma: 0.0}
  - {state: '01', action: a, stage: 0, end: '01'}
  - {state: '01', action: a, stage: 1, next: 'no'}
  - {state: '01', action: b, reward: 0.4, sigma: 0.5, available: false}
  - {state: '01', action: b, stage: 1, next: '01'}
  - {state: été, action: a, reward: 0.0, sigma: 1.0, available: false}
  - {state: été, action: b, reward: 0.0, sigma: 1.0, available: false}
bound_options:
  cost:
    - {state: 'no', action: b, stage: [0, 1], value: 0.3333333333333333}
    - {state: '01', action: a, stage: 1, value: 1.0e-07}
    - {state: '01', action: b, stage: 1, value: 2.0}
  constraints:
    - at_most: 0.1
      weights:
        - {state: 'no', action: b, value: 0.3333333333333333}
        - {state: '01', action: a, value: 1.0e-07}
        - {state: '01', action: b, value: 2.0}
    - at_most: 9.0
      weights:
        - [1.0, 1.0]
        - [1.0, 1.0]
        - [1.0, 1.0]
  structure:
    name: linear
    features:
      - {state: 'no', action: b, value: [0.3333333333333333, -0.3333333333333333]}
      - {state: '01', action: a, value: [1.0e-07, -0.0]}
      - {state: '01', action: b, value: [2.0, -0.0]}
