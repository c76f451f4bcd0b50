// The API's reference, drawn from its OpenAPI document.

import { download } from "./actions.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { words } from "./format.js";
import { resolve } from "./schema.js";
import { badge, heading, inlineCode, section, table } from "./widgets.js";

const TONES = { get: "redacted", post: "passed", put: "flagged", delete: "blocked" };

export async function show({ signal }) {
  const spec = await get("openapi.json", {}, signal);

  function typeName(given) {
    const schema = resolve(given, spec);
    if (schema.enum) return schema.enum.join(" | ");
    if (schema.anyOf) return schema.anyOf.map(typeName).join(" or ");
    return schema.type === "array" ? `list of ${typeName(schema.items ?? {})}` : (schema.type ?? "any");
  }

  function members(body, place) {
    const { properties = {}, required = [] } = resolve(
      body?.content?.["application/json"]?.schema ?? {},
      spec,
    );
    const member = ([name, schema]) => ({
      name,
      schema,
      in: place,
      required: place === "body" && required.includes(name),
    });
    return Object.entries(properties).map(member);
  }

  const columns = {
    Name: (member) => [h("code", member.name), member.required && h("small", " required")],
    In: (member) => member.in,
    Type: (member) => h("span.prose", typeName(member.schema)),
    Default: ({ schema }) => (schema.default === undefined ? null : JSON.stringify(schema.default)),
    Meaning: ({ schema }) => schema.description && h("span.prose", inlineCode(schema.description)),
  };

  function operation({ method, path, summary, description = "", parameters = [], requestBody, responses }) {
    const all = [
      ...parameters,
      ...members(requestBody, "body"),
      ...members(responses[200] ?? responses[201], "reply"),
    ];
    return h(
      "details.operation",
      h("summary", badge(TONES[method], method.toUpperCase()), h("code", path), h("span.muted", summary)),
      h("div.stack.tight", h("p", inlineCode(description)), all.length > 0 && table(columns, all)),
    );
  }

  const operations = Object.entries(spec.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, details]) => ({ path, method, ...details })),
  );
  const save = h(
    "button",
    { onclick: () => download("openapi.json", JSON.stringify(spec, null, 2)) },
    "Download OpenAPI",
  );
  return [
    heading(
      "API",
      ["All that the console does. Send the header ", h("code", "Authorization: Bearer TOKEN"), "."],
      save,
    ),
    [...Map.groupBy(operations, ({ tags }) => tags[0])].map(([tag, group]) =>
      section(words(tag), null, h("div", group.map(operation))),
    ),
  ];
}
