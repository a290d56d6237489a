"""Real clients, used as their quick starts use them. Each function runs in a plugin's process.

Each asks for text, a `Place`, a loop with the tool `note`, and a stream, and returns the answers.
"""

import asyncio
import json

import pydantic

ASK = "Where is it?"
HELLO = [{"role": "user", "content": ASK}]
NOTE = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}

notes = []


class Place(pydantic.BaseModel):
    city: str


def note(text: str) -> str:
    """Keep a note."""
    notes.append(text)
    return "Noted."


def use_openai(model):
    import openai

    responses = openai.OpenAI().responses
    text = responses.create(model=model, input=ASK).output_text
    place = responses.parse(model=model, input=ASK, text_format=Place).output_parsed
    tools = [{"type": "function", "name": "note", "parameters": NOTE}]
    calls = responses.create(model=model, input=HELLO, tools=tools).output
    results = [
        {
            "type": "function_call_output",
            "call_id": call.call_id,
            "output": note(**json.loads(call.arguments)),
        }
        for call in calls
    ]
    looped = responses.create(model=model, input=[*HELLO, *calls, *results], tools=tools)
    with responses.stream(model=model, input=ASK) as stream:
        return text, place.city, looped.output_text, stream.get_final_response().output_text


def use_anthropic(model):
    import anthropic

    client = anthropic.Anthropic()
    fields = {"model": model, "max_tokens": 100, "messages": HELLO}
    assert client.messages.count_tokens(model=model, messages=HELLO).input_tokens
    text = client.messages.create(**fields).content[0].text
    place = client.messages.parse(**fields, output_format=Place).parsed_output
    runner = client.beta.messages.tool_runner(
        **fields, tools=[anthropic.beta_tool(note)], stream=True
    )
    looped = runner.until_done().content[0].text
    with client.messages.stream(**fields) as stream:
        return text, place.city, looped, "".join(stream.text_stream)


def use_dspy(model):
    import dspy

    async def stream():
        streamed = dspy.streamify(dspy.Predict("question -> answer"))(question=f"Again. {ASK}")
        return [piece async for piece in streamed][-1]

    dspy.configure(lm=dspy.LM(model))
    text = dspy.Predict("question -> answer")(question=ASK)
    with dspy.context(adapter=dspy.JSONAdapter()):
        place = dspy.Predict("question -> city")(question=ASK)
    looped = dspy.ReAct("question -> answer", tools=[note])(question=ASK)
    return text.answer, place.city, looped.answer, asyncio.run(stream()).answer


def use_langchain(model):
    from langchain.agents import create_agent
    from langchain.chat_models import init_chat_model

    chat = init_chat_model(model)
    text = chat.invoke(ASK).text
    place = chat.with_structured_output(Place).invoke(ASK)
    looped = create_agent(model, tools=[note]).invoke({"messages": HELLO})["messages"][-1].text
    return text, place.city, looped, "".join(chunk.text for chunk in chat.stream(ASK))


def use_pydantic_ai(model):
    from pydantic_ai import Agent

    async def use():
        text = await Agent(model).run(ASK)
        place = await Agent(model, output_type=Place).run(ASK)
        looped = await Agent(model, tools=[note]).run(ASK)
        async with Agent(model).run_stream(ASK) as stream:
            return text.output, place.output.city, looped.output, await stream.get_output()

    return asyncio.run(use())


def use_agents(model):
    from agents import Agent, Runner, function_tool

    async def use():
        text = await Runner.run(Agent(name="plain"), ASK)
        place = await Runner.run(Agent(name="typed", output_type=Place), ASK)
        looped = await Runner.run(Agent(name="noting", tools=[function_tool(note)]), ASK)
        streamed = Runner.run_streamed(Agent(name="streaming"), ASK)
        async for _ in streamed.stream_events():
            pass
        return (
            text.final_output,
            place.final_output.city,
            looped.final_output,
            streamed.final_output,
        )

    return asyncio.run(use())


def use_litellm(model):
    import litellm

    def ask(messages=HELLO, **fields):
        return litellm.completion(model=model, messages=messages, **fields).choices[0].message

    place = Place.model_validate_json(ask(response_format=Place).content)
    tools = [{"type": "function", "function": {"name": "note", "parameters": NOTE}}]
    called = ask(tools=tools)
    results = [
        {
            "role": "tool",
            "tool_call_id": call.id,
            "content": note(**json.loads(call.function.arguments)),
        }
        for call in called.tool_calls
    ]
    looped = ask([*HELLO, called, *results], tools=tools)
    chunks = litellm.completion(model=model, messages=HELLO, stream=True)
    streamed = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    return ask().content, place.city, looped.content, streamed
