"""Each action is a coroutine that takes the bank. Its weight says how often it is chosen."""

WEIGHTS = {}


def action(weight):
    def register(function):
        WEIGHTS[function] = weight
        return function

    return register
