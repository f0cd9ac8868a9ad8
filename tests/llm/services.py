"""Stand-ins for hosted services. Each gives the errors that the service's users have reported."""

import json

from tests.support.model_server import Raw, coin_flips, error

INVALID = {"type": "invalid_request_error"}


def format_of(request):
    return request.get("response_format", {}).get("type", "plain")


def openai_reasoning(request):
    if "temperature" in request:
        words = (
            f"Unsupported value: 'temperature' does not support {request['temperature']} with this "
            "model. Only the default (1) value is supported."
        )
        return error(400, words, param="temperature", code="unsupported_value", **INVALID)
    for name in ("top_p", "logprobs"):
        if name in request:
            words = f"Unsupported parameter: '{name}' is not supported with this model."
            return error(400, words, param=name, code="unsupported_parameter", **INVALID)
    return None


def claude(request):
    if "temperature" in request and "top_p" in request:
        words = "`temperature` and `top_p` cannot both be specified for this model."
        return error(400, f"{words} Please use only one.", **INVALID)
    if '"minimum"' in json.dumps(request.get("response_format")):
        words = "For 'integer' type, properties maximum, minimum are not supported"
        return error(400, f"output_config.format.schema: {words}", **INVALID)
    return None


def claude_behind_a_gateway(request):
    if refusal := claude(request):
        return error(400, "Provider returned error", metadata={"raw": json.dumps(refusal.body)})
    return None


def deepseek(request):
    if format_of(request) == "json_schema":
        return error(400, "This response_format type is unavailable now", **INVALID)
    return None


def gemini(request):
    unknown = [
        f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.'
        for name in ("seed", "logprobs", "top_logprobs")
        if name in request
    ]
    if unknown:
        fault = {"code": 400, "message": "\n".join(unknown), "status": "INVALID_ARGUMENT"}
        return Raw([{"error": fault}], 400)
    return None


def no_json_mode(request):
    """A made-up server, for the last resort."""
    if "response_format" in request:
        return error(400, "response_format is not supported")
    return None


def refusing(*services, respond=None):
    """Refuse what any of `services` does, and otherwise answer."""

    def answer(request):
        refusals = filter(None, (service(request) for service in services))
        return next(refusals, None) or (respond or _coin_flips_in_any_format)(request)

    return answer


def _coin_flips_in_any_format(request):
    if format_of(request) == "json_schema":
        return coin_flips(request)
    schema = json.loads(request["messages"][0]["content"].rpartition("\n")[2])
    names = {"summary_banknifty": "DecisionOutput", "status": "TradePlan"}
    named = {"name": names.get(schema["required"][0], "SummaryMorning"), "schema": schema}
    return coin_flips({**request, "response_format": {"json_schema": named}})
