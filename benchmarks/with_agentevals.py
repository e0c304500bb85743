"""The verdicts of agentevals, for agents.py. It runs in an environment that has that package.

It reads `{"modes": [[trajectory mode, arguments mode]], "rows": [{"output", "expected"}]}`
from standard input, and prints a list of verdicts for each mode.
"""

import json
import sys

from agentevals.trajectory.match import create_trajectory_match_evaluator


def main() -> None:
    task = json.load(sys.stdin)
    verdicts = []
    for match, arguments in task["modes"]:
        evaluate = create_trajectory_match_evaluator(
            trajectory_match_mode=match, tool_args_match_mode=arguments
        )
        results = (
            evaluate(outputs=row["output"], reference_outputs=row["expected"])
            for row in task["rows"]
        )
        verdicts.append([bool(result["score"]) for result in results])
    print(json.dumps(verdicts))


if __name__ == "__main__":
    main()
