import { createRequire } from "node:module";

const recommended = createRequire(new URL("../../.tools/ui-lint/", import.meta.url))("@eslint/js").configs.recommended;
const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc"];

export default [
  recommended,
  {
    rules: {
      "no-undef": "off", // the type checker knows the browser's names
      eqeqeq: "error",
      "no-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": ["error", ...markup.map((property) => ({ property, message: "Use dom.js." }))],
    },
  },
];
