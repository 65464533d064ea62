# A shop with room for two units, over four weeks. An order arrives at once and costs 2 a unit.
# Demand is 0, 1 or 2 with probabilities 1/4, 1/2, 1/4. A sale pays 5, and each unit on the
# shelf after ordering costs 0.5. The reward is the week's mean profit.
version: 1
horizon: 4
states: [empty, one, full]
actions: [order 0, order 1, order 2]
initial: {empty: 1/2, one: 1/2}
reward_family: {name: gaussian, sigma: 2}

transitions:
  # With nothing to sell the profit is surely 0, which sigma: 0 says.
  - {state: empty, action: order 0, next: empty, reward: 0, sigma: 0}
  # &name labels a value, and *name repeats it.
  - {state: empty, action: order 1, next: &from_one {empty: 3/4, one: 1/4}, reward: 1.25}
  - {state: empty, action: order 2, next: &from_two {empty: 1/4, one: 1/2, full: 1/4}, reward: 0}
  - {state: one, action: order 0, next: *from_one, reward: 3.25}
  - {state: one, action: order 1, next: *from_two, reward: 2}
  - {state: full, action: order 0, next: *from_two, reward: 4}

  # An entry with a stage changes only what it gives. Stages count from 0.
  # In the last week a unit costs 3, and double orders are not taken.
  - {state: empty, action: order 1, stage: 3, reward: 0.25}
  - {state: one, action: order 1, stage: 3, reward: 1}
  - {state: empty, action: order 2, stage: 3, available: false}
