# 3State, as read from the text of Mutti, De Santi and Restelli. It has no rewards, since it is
# for the entropy objectives: one trajectory covers both rooms only if the policy has memory.
version: 1
horizon: 9
initial: hub
transitions:
  - {state: hub, action: left, next: west}
  - {state: hub, action: right, next: east}
  - {state: west, action: left, next: hub}
  - {state: west, action: right, next: hub}
  - {state: east, action: left, next: hub}
  - {state: east, action: right, next: hub}
