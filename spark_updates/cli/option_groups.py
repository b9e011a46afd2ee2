"""Lets commands share options: a parameter that is a record stands for all of its fields."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from spark_updates.model.record import Struct


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    parameters = inspect.signature(command).parameters.values()
    groups = {item.name: item.annotation for item in parameters if isinstance(item.annotation, type(Struct))}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    own = [item for item in parameters if item.name not in groups]
    flat = [*own, *(member for group in members.values() for member in group.values())]

    @wraps(command)
    def call(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{member: values.pop(member) for member in members[name]})
        command(**values)

    keywords = [item.replace(kind=inspect.Parameter.KEYWORD_ONLY) for item in flat]
    call.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    call.__annotations__ = {item.name: item.annotation for item in flat}
    return call
