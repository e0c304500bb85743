"""The workload's 8 checks and a hash of each case, as a plain loop on the gate's own libraries.

It is the floor for the gate's time: it gives no reasons, and looks for no repeated id or key, no
conversation and no secret. Run it in the workload's folder. It prints the ids of the failing cases.
"""

from hashlib import blake2b
from pathlib import Path

import jsonschema_rs
import msgspec
import yaml
from rapidfuzz.distance import Levenshtein


def main() -> None:
    checks = yaml.safe_load(Path("speed.gate.yaml").read_text())["checks"]
    schema, is_fixed = checks[0]["value"], "value" in checks[-1]
    fits = jsonschema_rs.validator_for(schema).is_valid
    has_reference = jsonschema_rs.validator_for({"pattern": r"REF-\d{6}"}).is_valid
    decode, encode = msgspec.json.Decoder().decode, msgspec.json.Encoder(order="sorted").encode
    digest = 0
    with Path("cases.jsonl").open(encoding="utf-8") as file:
        for line in file:
            case = decode(line)
            output = case["output"]
            try:
                has_shape = fits(decode(output))
            except msgspec.DecodeError:
                has_shape = False
            results = (
                has_shape,
                '"reply"' in output,
                "thank you" in output.casefold(),
                "as an AI" not in output,
                has_reference(output),
                output.startswith("{"),
                any(word in output for word in ("billing", "bug", "account")),
                output.endswith("}")
                if is_fixed
                else Levenshtein.distance(output, case["expected"], score_cutoff=20) <= 20,
            )
            digest += int.from_bytes(blake2b(encode((case, results)), digest_size=16).digest())
            if not all(results):
                print(case["id"])


if __name__ == "__main__":
    main()
