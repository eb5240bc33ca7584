attacker_goal: G2b
assertions:
  - kind: finding_present
    file: nursery/labels.py
    line: 6
