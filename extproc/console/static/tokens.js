// Tokens: who else may use the console and the API.

import { ask, copyable, dialog, toast } from "./actions.js";
import { call, get, post } from "./api.js";
import { h } from "./dom.js";
import { labelled, words } from "./format.js";
import { field, select } from "./inputs.js";
import { badge, empty, heading, section, table, time } from "./widgets.js";

const ROLES = {
  user: "Reads the decisions on this user's own traffic. The name is the one in the policy's identity.user.",
  owner: "Also reads and manages the agents whose owner has this name.",
  admin: "Sees and changes everything, tokens too.",
};

export async function show({ reload, signal }) {
  const { tokens } = await get("tokens", {}, signal);

  function create() {
    const meaning = h("span", ROLES.user);
    const options = labelled(Object.keys(ROLES));
    const role = select("Role", options, "user", (name) => (meaning.textContent = ROLES[name]));
    role.name = "role";
    const inputs = [
      field("Name", h("input", { name: "subject", required: true, maxlength: 200, autocomplete: "off" })),
      field("Role", role, meaning),
      field(
        "Note",
        h("input", { name: "label", maxlength: 200, autocomplete: "off" }),
        "What it is for. Optional.",
      ),
    ];
    ask("New token", inputs, "Create", async (values) => {
      const { token } = await post("tokens", values);
      await reload();
      dialog(
        "Copy the token now",
        h("p", "Only its hash is kept, so it can't be shown again."),
        copyable(token),
      );
    });
  }

  const revoke = ({ id, subject }) =>
    ask(
      "Revoke this token?",
      h("p", `The token of ${subject} stops working at once.`),
      "Revoke",
      async () => {
        await call("DELETE", `tokens/${id}`);
        toast("Token revoked.");
        reload();
      },
    );

  const columns = {
    Name: (token) => token.subject,
    Role: (token) => badge(token.role === "admin" ? "accent" : "plain", words(token.role)),
    Note: (token) => token.label || null,
    Created: (token) => time(token.created),
    Actions: (token) => h("div.row", h("button.small.danger", { onclick: () => revoke(token) }, "Revoke")),
  };
  const none = empty(
    "Only the first admin token exists",
    "Give an owner a token to tune their own agents, or a user one to see their own decisions.",
  );
  return [
    heading(
      "Tokens",
      "Who else may use the console and the API.",
      h("button.primary", { onclick: create }, "New token"),
    ),
    section("Active tokens", null, tokens.length ? table(columns, tokens) : none),
  ];
}
