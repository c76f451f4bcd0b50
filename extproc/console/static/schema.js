// Reading JSON Schema, as far as forms need it. The server has the last word on what is valid.

/** Follow `$ref`, and see through "this or null", which is how an optional value is written. */
export function resolve(schema, root) {
  const { $ref, anyOf, ...rest } = schema;
  if ($ref)
    return {
      ...resolve(
        $ref
          .split("/")
          .slice(1)
          .reduce((node, key) => node[key], root),
        root,
      ),
      ...rest,
    };
  const choices = anyOf?.filter((choice) => choice.type !== "null");
  if (choices?.length === 1) return { ...resolve(choices[0], root), ...rest };
  return choices && rest.type !== "object" ? { anyOf: choices, ...rest } : schema;
}

export const isBlank = (value) => value === undefined || value === null || value === "" || value.length === 0;

// A file may give one value or a list, in any letter case, and has many ways to say no.
export const listOf = (value) => [value ?? []].flat().map((item) => String(item).trim().toLowerCase());
export const isOn = (value) => !["false", "f", "no", "n", "off", "0"].includes(listOf(value)[0]);
export const among = (choices, written) =>
  choices.filter((choice) => listOf(written).includes(listOf(choice)[0]));

/** The required settings that have no value yet. */
export const missing = (schema, values = {}) =>
  (schema.required ?? []).filter((name) => isBlank(values?.[name]));
