const PATHS = {
  back: 'M10 3 5 8l5 5',
  chevron: 'm6 4 4 4-4 4',
  down: 'm4 6 4 4 4-4',
  close: 'm4 4 8 8m0-8-8 8',
  search: 'M11 7a4 4 0 1 1-8 0 4 4 0 0 1 8 0Zm-1 3 3.5 3.5',
  flame: 'M8.5 1.5c.5 3 4 4.5 4 8.3a4.5 4.5 0 0 1-9 0c0-1.8.8-3 2-4 .1 1.2.6 1.8 1.2 2.1C6.5 5.5 7 3 8.5 1.5Z',
  folder: 'M2 3.5h4L7.5 5H14v7.5H2Z',
  file: 'M4 2h5l3 3v9H4Zm5 0v3h3',
  stop: 'M4 4h8v8H4Z',
  record: 'M12 8a4 4 0 1 1-8 0 4 4 0 0 1 8 0Z',
  copy: 'M6 6h7v7H6Zm-1 4H3V3h7v2',
  export: 'M8 2v8m-3-3 3 3 3-3M3 13h10',
  compare: 'M3 5h10m-3-3 3 3-3 3m3 3H3m3-3-3 3 3 3',
  pulse: 'M1.5 8h3L6.5 3l3 10 2-5h3',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
