// It imports nothing, since `.ci/lint-js` installs eslint away from the source.

const rules = [
  "array-callback-return",
  "eqeqeq",
  "no-cond-assign",
  "no-constant-condition",
  "no-dupe-class-members",
  "no-dupe-keys",
  "no-empty",
  "no-eval",
  "no-fallthrough",
  "no-invalid-regexp",
  "no-redeclare",
  "no-self-compare",
  "no-undef",
  "no-unreachable",
  "no-unsafe-finally",
  "no-unsafe-optional-chaining",
  "no-unused-private-class-members",
  "no-unused-vars",
  "no-useless-escape",
  "no-var",
  "prefer-const",
  "use-isnan",
  "valid-typeof",
];

export default [
  {
    languageOptions: { ecmaVersion: 2023, globals: { DOMException: "readonly", performance: "readonly" } },
    rules: Object.fromEntries(rules.map((rule) => [rule, "error"])),
  },
];
