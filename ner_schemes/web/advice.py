"""Shows the library's errors and warnings in the app's terms, where an option is called by its control's label."""

import json
from collections.abc import Container, Mapping
from functools import partial
from types import MappingProxyType

from ner_schemes.jobs.settings import Settings, as_flag, as_typed
from ner_schemes.messages import Message, Setting
from ner_schemes.render.markup import Html, element
from ner_schemes.web.controls import CONTROLS

_CONTROL_OF_ARGUMENT = {"groups": "group_by"}  # where a Python argument and its control have different names


def controls_named_in(message: Message) -> list[str]:
    """Return the names of the controls for the settings that a message names."""
    return [_CONTROL_OF_ARGUMENT.get(setting.name, setting.name) for setting in message.settings]


def as_control(setting: Setting, available: Container[str] = CONTROLS) -> str:
    """Spell a setting by its control's label. If the page has no such control, spell it as the command line does."""
    name = _CONTROL_OF_ARGUMENT.get(setting.name, setting.name)
    if name not in available:
        flag = as_flag(setting)
        return f"{flag} (on the command line)" if flag.startswith("--") else flag
    label = f"“{CONTROLS[name].label}”"
    return label if setting.value is None else f"{label} set to “{as_typed(setting.value)}”"


def message_html(
    message: Message | str,
    is_error: bool = False,
    available: Container[str] = CONTROLS,
    settings: Settings = MappingProxyType({}),
) -> Html:
    """Return an error or a warning as a paragraph.

    Args:
        message: The message, or plain text.
        is_error: Whether the message stands in place of a result. The controls that an error names are outlined.
        available: The names of the controls that the visitor can see.
        settings: The visitor's settings. A button that renames types keeps the renames that are already there.
    """
    if isinstance(message, str):
        message = Message(message)
    content = [message.worded(partial(as_control, available=available))]
    if "type_map" in available:
        content.append(_rename_button(message, settings.get("type_map", {})))
    if not is_error:
        return element("p", content, class_="message")
    named = " ".join(controls_named_in(message))
    return element("p", "Error: ", content, class_="message error", role="alert", data_controls=named)


def _rename_button(message: Message, typed_map: Mapping[str, str]) -> Html:
    """Return a button that adds the `type_map` which a message suggests to the visitor's `type_map`.

    There is no button if the visitor already has all these renames.
    """
    merged = dict(typed_map)
    for name, proposed in message.settings:
        if name == "type_map" and proposed:
            merged |= proposed
    if merged == typed_map:
        return Html()
    changes = json.dumps({"type_map": as_typed(merged)})
    return element("button", "Add to “Rename types”", type="button", data_settings=changes)
