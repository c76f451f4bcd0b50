"""Tables that say what each field of an API holds. A field that no table names is text, and is scanned."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from extproc.dialects.segments import Kind


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    """What a field, or an object of some `type`, holds."""

    kind: Kind | None = None
    #: Rules for the object's own fields, on top of the layout's.
    fields: Mapping[str, Rule] = field(default_factory=dict)
    #: A string here, or a list of strings, is a name or a token. An object is still read.
    token: bool = False
    #: Nothing in it is text.
    opaque: bool = False
    #: A URL: text, unless it is base64 data.
    link: bool = False
    #: Free-form JSON, in which no table applies. It is scanned whole, keys and numbers too.
    data: bool = False
    #: In a stream it arrives complete, although the fields beside it are deltas.
    whole: bool = False
    #: The object's `name` is the tool that its text belongs to.
    names_tool: bool = False


TEXT = Rule()
TOKEN = Rule(token=True)
OPAQUE = Rule(opaque=True)
LINK = Rule(link=True, whole=True)
DATA = Rule(data=True)
WHOLE = Rule(whole=True)
#: An object whose keys are the user's, so no table applies to its own fields.
NAMED = Rule(fields={"": TEXT})


def each(rule: Rule, names: str) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), rule)


#: Names and tokens that mean the same in every API, JSON Schema's among them.
COMMON = each(
    TOKEN,
    """type id role model object signature media_type mime_type format ttl service_tier request_id
    file_id finish_reason stop_reason effort $ref $schema required propertyOrdering""",
) | each(NAMED, "properties $defs definitions patternProperties")


class Layout:
    def __init__(self, fields: Mapping[str, Rule], types: Mapping[str, Rule] | None = None) -> None:
        """`fields` holds at any depth; `types` applies to an object by the value of its `type`."""
        self.fields: dict[str, Rule] = {}
        written = {**COMMON, **fields}
        # Each rule's table is completed here, once, so that the walk needs one look-up a field.
        unfinished: list[dict[str, Rule]] = []

        def complete(rule: Rule) -> Rule:
            if not rule.fields or rule is NAMED:
                return rule
            own = {name: complete(inner) for name, inner in rule.fields.items()}
            unfinished.append(own)
            return replace(rule, fields=own)

        self.fields.update({name: complete(rule) for name, rule in written.items()})
        self.types = {name: complete(rule) for name, rule in (types or {}).items()}
        for own in unfinished:
            own.update({name: rule for name, rule in self.fields.items() if name not in own})

    def but(self, **fields: Rule) -> Mapping[str, Rule]:
        """Return the table for one object whose own fields differ."""
        return {**self.fields, **fields}
