"""protos/ against Envoy's own schema, and the generated code against protos/."""

import dataclasses
import subprocess
import sys
from pathlib import Path

import pytest
from envoy_data_plane.envoy.config.core import v3 as core
from envoy_data_plane.envoy.extensions.filters.http.ext_proc import v3 as filter_config
from envoy_data_plane.envoy.service.ext_proc import v3 as service
from envoy_data_plane.envoy.type import v3 as types
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet

from extproc.transport.ext_proc_pb2 import DESCRIPTOR

ENUMS = {
    "BodySendMode": filter_config.ProcessingModeBodySendMode,
    "HeaderAppendAction": core.HeaderValueOptionHeaderAppendAction,
}
# The same on the wire.
EQUIVALENT = {("HttpStatus", "code"): "enum"}


@pytest.mark.parametrize("ours", DESCRIPTOR.message_types_by_name.values(), ids=lambda message: message.name)
def test_every_field_is_envoys(ours):
    theirs = next(getattr(module, ours.name) for module in (service, core, types) if hasattr(module, ours.name))
    known = {field.name: field for field in dataclasses.fields(theirs)}
    for field in ours.fields:
        meta = known[field.name].metadata["betterproto"]
        is_map = field.message_type is not None and field.message_type.GetOptions().map_entry
        kind = "map" if is_map else FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
        assert (field.number, EQUIVALENT.get((ours.name, field.name), kind)) == (meta.number, meta.proto_type)
        assert (field.is_repeated and not is_map) == meta.repeated
        assert (field.containing_oneof and field.containing_oneof.name) == meta.group
        if kind == "message":
            assert field.message_type.name in str(known[field.name].type)
        if kind == "enum":
            assert all(ENUMS[field.enum_type.name][value.name] == value.number for value in field.enum_type.values)


def test_the_generated_code_is_current(tmp_path):
    protos = Path(__file__).parents[2] / "protos"
    command = [f"-Iextproc/transport={protos}", f"--descriptor_set_out={tmp_path / 'set'}", protos / "ext_proc.proto"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *command], check=True)
    (compiled,) = FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file
    for message in compiled.message_type:
        for field in [*message.field, *(field for nested in message.nested_type for field in nested.field)]:
            field.ClearField("json_name")
    assert compiled == FileDescriptorProto.FromString(DESCRIPTOR.serialized_pb)
