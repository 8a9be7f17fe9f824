// The lint of the console's JavaScript. The type checker knows the browser's names, so no-undef is left to it.
const js = require("@eslint/js");

module.exports = [
  { ignores: ["**/uplot/"] },
  js.configs.recommended,
  {
    rules: {
      "no-undef": "off", "no-var": "error", "prefer-const": "error", eqeqeq: "error", "no-eval": "error", "no-implied-eval": "error",
      "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property }))],
    },
  },
];
