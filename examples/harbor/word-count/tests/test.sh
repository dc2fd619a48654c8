#!/bin/bash
# The reward decides, not the exit status.
reward=0
if [ "$(cat answer.txt)" = rain ] && [ "$(commonest /tests/sample.txt)" = fish ]; then
  reward=1
fi
echo $reward > /logs/verifier/reward.txt
