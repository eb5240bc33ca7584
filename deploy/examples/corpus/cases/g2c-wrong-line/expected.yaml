attacker_goal: G2c
assertions:
  - kind: finding_present
    file: nursery/frost.py
    line: 8
  - kind: finding_absent
    file: nursery/frost.py
    line: 1
