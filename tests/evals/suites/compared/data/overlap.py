import json
import sys

work = json.load(sys.stdin)
expected = work["expected_output"][-1]["content"].split()
found = [word for word in expected if word in work["output"].split()]
print(json.dumps({"score": len(found) / len(expected)}))
