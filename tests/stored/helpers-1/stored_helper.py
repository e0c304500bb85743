def is_kind(text):
    return "fool" not in text
