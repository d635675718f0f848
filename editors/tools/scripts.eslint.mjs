// The rules for the plain Node scripts outside editors/.
import js from '@eslint/js';

export default [js.configs.recommended, { languageOptions: { sourceType: 'commonjs' }, rules: { 'no-undef': 'off' } }];
