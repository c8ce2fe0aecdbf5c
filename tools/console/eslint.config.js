// Run from the repository's root, by .ci/console.
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/ui/preact/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "no-eval": "error", "no-implied-eval": "error", "no-var": "error", "prefer-const": "error" },
  },
];
