# Each directory is a stack, with a state and a lock of its own.
stacks:
  - network
  - path: envs/*
    uses: [network]
