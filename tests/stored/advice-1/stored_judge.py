def polite(case):
    return "please" in case.output, "It looks for please."
