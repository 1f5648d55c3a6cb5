# Says hello every three seconds. Slots that pass while Downbeat is stopped start when it is back.
label: Hello
nodes:
  n_start:
    type: interval_start
    config: {every: 3s, on_missed: all}
  n_greet:
    type: command
    config:
      run: echo "Hello, $DOWNBEAT_SLOT"
