"""An endpoint that keeps its own bill, and reports it in each of the ways that providers do."""

from tests.llm_server import Fault, completion, error

# US dollars for a million tokens.
INPUT, OUTPUT = 2, 10
PRICES = {"input_price": INPUT, "output_price": OUTPUT}
FEE = 0.05


def dollars(prompt, output):
    return (prompt * INPUT + output * OUTPUT) / 1_000_000


def answered(text, **usage):
    return Fault(completion(text) | {"usage": usage})


def counts(prompt, answer, reasoning=0):
    return {"prompt_tokens": prompt, "completion_tokens": answer, "total_tokens": prompt + answer + reasoning}


def plain(text, prompt, output):
    return dollars(prompt, output), answered(text, **counts(prompt, output))


def own_key(text, prompt, output):
    """OpenRouter with the user's key, at an upstream that is dearer than the prices say."""
    upstream = 2 * dollars(prompt, output)
    costs = {"cost": FEE * upstream, "is_byok": True, "cost_details": {"upstream_inference_cost": upstream}}
    return (1 + FEE) * upstream, answered(text, **counts(prompt, output), **costs)


def own_key_without_details(text, prompt, output):
    return dollars(prompt, output), answered(text, **counts(prompt, output), cost=0, is_byok=True)


def reasoning_in_total(text, prompt, output):
    return dollars(prompt, output), answered(text, **counts(prompt, 1, output - 1))


def reasoning_past_the_token_cap(text, prompt, output):
    return dollars(prompt, 3 * output), answered(text, **counts(prompt, 1, 3 * output - 1))


def zeros(text, prompt, output):
    return dollars(prompt, output), answered(text, **counts(0, 0), cost=0)


def no_usage(text, prompt, output):
    return dollars(prompt, output), answered(text)


def cut_after_200(text, prompt, output):
    return dollars(prompt, output), CUT


def hang_up(text, prompt, output):
    return dollars(prompt, output), Fault(hangs_up=True)


def gateway_504(text, prompt, output):
    return dollars(prompt, output), Fault(error(504, "Gateway timeout"), 504)


def stall(text, prompt, output):
    return dollars(prompt, output), Fault(stalls=True)


# A broken chunk makes the client drop the connection after the header, as a cut does.
CUT = Fault(b'5\r\n{"cho\r\nnot a chunk\r\n', headers={"Transfer-Encoding": "chunked"})
FORMS = [
    *(plain, own_key, own_key_without_details, reasoning_in_total, reasoning_past_the_token_cap),
    *(zeros, no_usage, cut_after_200, hang_up, gateway_504, stall),
]


class Meter:
    """An `answer` for ChatServer. A call uses nearly all its tokens, and is billed even if it is lost."""

    def __init__(self, *forms, text=lambda body: "fine"):
        self.forms, self.text, self.bills = forms, text, []

    def __call__(self, body):
        prompt = sum(len(message["content"]) for message in body["messages"]) // 4 + 1
        form = self.forms[len(self.bills) % len(self.forms)]
        bill, reply = form(self.text(body), prompt, body["max_tokens"] - 1)
        self.bills.append(bill)
        return reply

    @property
    def billed(self):
        return sum(self.bills)
