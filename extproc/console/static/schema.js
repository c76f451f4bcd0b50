// Reading JSON Schema, as far as forms need it. The server has the last word on what is valid.

/** Follow `$ref`, and see through "this or null", which is how an optional value is written. */
export function resolve(schema, root) {
  const { $ref, anyOf, ...rest } = schema;
  if ($ref) return { ...resolve($ref.split("/").slice(1).reduce((node, key) => node[key], root), root), ...rest };
  const choices = anyOf?.filter((choice) => choice.type !== "null");
  if (choices?.length === 1) return { ...resolve(choices[0], root), ...rest };
  return choices && rest.type !== "object" ? { anyOf: choices, ...rest } : schema;
}

export const isBlank = (value) => value === undefined || value === null || value === "" || value.length === 0;

/** The required settings that have no value yet. */
export const missing = (schema, values = {}) => (schema.required ?? []).filter((name) => isBlank(values?.[name]));
