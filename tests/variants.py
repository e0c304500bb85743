"""Cases of several variants, for the tests of experiments."""


def rows_of(variant, bad=(), inputs=range(40), good="Yes.", **columns):
    """One output for each input. Those of the inputs in `bad` are "No." and labelled as failing."""
    return [
        {
            "id": f"q{n}",
            "input": f"Question {n}",
            "output": "No." if n in bad else good,
            "label": "fail" if n in bad else "pass",
            "variant": variant,
            **columns,
        }
        for n in inputs
    ]


def without(column, rows):
    return [{name: cell for name, cell in row.items() if name != column} for row in rows]
