"""The agents of the other seats, by object or by name. A name survives a spec's JSON."""

from importlib import metadata

from osprey_env.core.agent import Agent, checked_agent
from osprey_env.support.errors import OspreyError


def seated(role: str, agent: Agent | str) -> Agent:
    if not isinstance(agent, str):
        return checked_agent(role, agent)
    # `agents` offers its loader as an entry point, because this package cannot import it.
    for loader in metadata.entry_points(group="osprey_env", name="built_in_agent"):
        return loader.load()(agent)
    raise OspreyError(
        f"{role} can be a name only if Osprey is installed; pass agents.load({agent!r})"
    )
