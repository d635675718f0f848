// Writes generated/protocol.ts, the client's types, from protocol/openrpc.json.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';

/**
 * @typedef {{
 *   $ref?: string, type?: string | string[], enum?: unknown[], const?: unknown, items?: Schema, required?: string[],
 *   properties?: Record<string, Schema>, additionalProperties?: Schema | boolean,
 *   oneOf?: Schema[], anyOf?: Schema[], allOf?: Schema[], description?: string
 * }} Schema
 * @typedef {{ name: string, required?: boolean, description?: string, schema: Schema }} Param
 * @typedef {{ name: string, params: Param[], result?: { schema: Schema } }} Method
 */

/** @param {Schema} schema @returns {string} */
function objectType({ properties = {}, required = [], additionalProperties }) {
  const fields = Object.entries(properties).map(([name, field]) => {
    const comment = field.description ? `/** ${field.description.replaceAll('*/', '* /')} */\n` : '';
    return `${comment}${JSON.stringify(name)}${required.includes(name) ? '' : '?'}: ${typeOf(field)};\n`;
  });
  if (fields.length > 0) return `{\n${fields.join('')}}`;
  return `Record<string, ${typeof additionalProperties === 'object' ? typeOf(additionalProperties) : 'unknown'}>`;
}

/** @param {Schema} schema @returns {string} */
function typeOf(schema) {
  const choices = schema.oneOf ?? schema.anyOf;
  if (schema.$ref) return schema.$ref.slice(schema.$ref.lastIndexOf('/') + 1);
  if (schema.const !== undefined) return JSON.stringify(schema.const);
  if (schema.enum) return `(${schema.enum.map((value) => JSON.stringify(value)).join(' | ')})`;
  if (schema.allOf) return `(${schema.allOf.map(typeOf).join(' & ')})`;
  if (choices && !schema.properties) return `(${choices.map(typeOf).join(' | ')})`;
  if (Array.isArray(schema.type)) return `(${schema.type.map((type) => typeOf({ ...schema, type })).join(' | ')})`;
  if (schema.type === 'array') return `${typeOf(schema.items ?? {})}[]`;
  if (schema.type === 'object' || schema.properties) return objectType(schema);
  return schema.type === 'integer' ? 'number' : (schema.type ?? 'unknown');
}

/** @param {Method} method */
function paramsType({ params }) {
  return objectType({
    properties: Object.fromEntries(params.map(({ name, description, schema }) => [name, { description, ...schema }])),
    required: params.filter((param) => param.required).map((param) => param.name),
  });
}

/** @type {unknown} */
const parsed = JSON.parse(readFileSync(new URL('../../protocol/openrpc.json', import.meta.url), 'utf8'));
const { methods, components } = /** @type {{ methods: Method[], components: { schemas: Record<string, Schema> } }} */ (
  parsed
);

// In OpenRPC, a method with no result is a notification.
const lines = [
  '// Generated from protocol/openrpc.json by `npm run generate`.',
  ...Object.entries(components.schemas).map(([name, schema]) => `export type ${name} = ${typeOf(schema)};`),
  'export interface Methods {',
  ...methods.flatMap((method) =>
    method.result
      ? `'${method.name}': { params: ${paramsType(method)}; result: ${typeOf(method.result.schema)} };`
      : [],
  ),
  '}',
  'export interface Notifications {',
  ...methods.flatMap((method) => (method.result ? [] : `'${method.name}': ${paramsType(method)};`)),
  '}',
];
mkdirSync(new URL('../generated', import.meta.url), { recursive: true });
writeFileSync(new URL('../generated/protocol.ts', import.meta.url), lines.join('\n') + '\n');
