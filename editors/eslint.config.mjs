import js from '@eslint/js';
import ts from 'typescript-eslint';

export default ts.config(
  { ignores: ['**/dist/', 'generated/', 'eslint.config.mjs'] },
  js.configs.recommended,
  ts.configs.recommendedTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      // The compiler checks names, in JavaScript files too.
      'no-undef': 'off',
      eqeqeq: ['error', 'smart'],
      'max-len': ['error', { code: 120 }],
      // Text from a trace must stay text.
      'no-restricted-syntax': [
        'error',
        {
          selector: ':matches(Identifier, JSXIdentifier)[name=/^(dangerouslySetInnerHTML|(inner|outer)HTML)$/]',
          message: 'Build elements instead of markup.',
        },
      ],
    },
  },
);
