"""Dead letters as kpctl's consumer writes them, for `PlainKafka.send`."""


def letter(
    number=0,
    *,
    kind="TimeoutError",
    message=None,
    origin="orders",
    group="billing",
    headers=(),
    **fields,
):
    """`fields` are more `Producer.produce` arguments. Each number is another origin offset."""
    message = message or f"order {number} timed out"
    trace = f'Traceback:\n  File "/app/billing.py", line 7, in charge\n{kind}: {message}\n'
    own = {
        "kp-origin-topic": origin,
        "kp-origin-partition": "0",
        "kp-origin-offset": str(number),
        "kp-origin-timestamp": "1700000000000",
        "kp-group": group,
        "kp-attempts": "4",
        "kp-error-type": kind,
        "kp-error-message": message,
        "kp-error-trace": trace,
    }
    return {
        "key": f"o-{number}",
        "value": f'{{"total":{number}}}',
        "headers": [*headers, *own.items()],
        **fields,
    }
