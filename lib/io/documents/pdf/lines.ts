import { formatScript, type ScriptPosition } from '../markup/notation.ts';

// Distances are fractions of the font size.
const MIN_SPACE_WIDTH = 0.12;
const MIN_SCRIPT_OFFSET = 0.1;
const MIN_FULL_SIZE_SCRIPT_OFFSET = 0.25;
const MAX_SCRIPT_OFFSET = 0.6;
/** Smaller than a space, because OCR words on one line differ in size and baseline and would be misread as scripts. */
const MAX_SCRIPT_GAP = 0.2;
const MAX_EXPONENT_GAP = 0.4;
const MAX_KERNING = 0.7;
const MAX_SCRIPT_CHARS = 20;
/** Scans are skewed by a few degrees. */
const MAX_SKEW_DEGREES = 10;

/** A run of text as PDF.js reports it. */
export interface TextItem {
  str: string;
  dir: string;
  transform: number[];
  width: number;
  height: number;
}

/** A run of text in coordinates that are rotated with it: x follows its baseline, and y increases downwards. */
export interface TextFragment {
  text: string;
  left: number;
  right: number;
  baseline: number;
  fontSize: number;
  isRightToLeft: boolean;
}

/** Fragments on one baseline, with their superscripts and subscripts. */
export interface TextLine {
  fragments: TextFragment[];
  baseline: number;
  fontSize: number;
}

/** Groups `items` by text direction, sorted by descending character count. Drawing order is preserved. */
export function groupItemsByDirection(items: TextItem[]): TextFragment[][] {
  const groups = new Map<number, { fragments: TextFragment[]; charCount: number }>();
  for (const { str: text, dir, transform, width, height } of items) {
    if (!text.trim()) continue;
    const [a = 1, b = 0, c = 0, d = 1, x = 0, y = 0] = transform;
    const isVertical = dir === 'ttb';
    const degrees = (Math.atan2(b, a) * 180) / Math.PI - (isVertical ? 90 : 0);
    const rightAngle = Math.round(degrees / 90) * 90;
    const direction =
      (Math.round(Math.abs(degrees - rightAngle) < MAX_SKEW_DEGREES ? rightAngle : degrees) + 360) % 360;
    const [cosine, sine] = [Math.cos((degrees * Math.PI) / 180), Math.sin((degrees * Math.PI) / 180)];
    const left = x * cosine + y * sine;
    const group = groups.get(direction) ?? { fragments: [], charCount: 0 };
    groups.set(direction, group);
    group.charCount += text.length;
    group.fragments.push({
      text,
      left,
      right: left + (isVertical ? height : width),
      baseline: x * sine - y * cosine,
      fontSize: Math.hypot(c, d),
      isRightToLeft: dir === 'rtl',
    });
  }
  return [...groups.values()].sort((a, b) => b.charCount - a.charCount).map(({ fragments }) => fragments);
}

export function hasSameBaseline(firstItem: TextLine | TextFragment, secondItem: TextLine | TextFragment): boolean {
  const [minFontSize, maxFontSize] = [
    Math.min(firstItem.fontSize, secondItem.fontSize),
    Math.max(firstItem.fontSize, secondItem.fontSize),
  ];
  // The `minFontSize` bound prevents a drop capital or a logo from being merged with adjacent lines.
  return Math.abs(firstItem.baseline - secondItem.baseline) <= Math.min(MAX_SCRIPT_OFFSET * maxFontSize, minFontSize);
}

/** Adds `fragment` to `line`, and sets `line.baseline` to that of the fragment with the largest font. */
export function addFragment(line: TextLine, fragment: TextFragment): void {
  line.fragments.push(fragment);
  if (fragment.fontSize > line.fontSize)
    Object.assign(line, { baseline: fragment.baseline, fontSize: fragment.fontSize });
}

/** Joins consecutive fragments that share a baseline. */
export function groupIntoLines(fragments: TextFragment[]): TextLine[] {
  const lines: TextLine[] = [];
  for (const fragment of fragments) {
    const line = lines.at(-1);
    if (line && hasSameBaseline(line, fragment)) addFragment(line, fragment);
    else lines.push({ fragments: [fragment], baseline: fragment.baseline, fontSize: fragment.fontSize });
  }
  return lines;
}

export function sortFragments({ fragments }: TextLine): TextFragment[] {
  return fragments.toSorted((a, b) => a.left - b.left);
}

export function isRightToLeft(fragments: TextFragment[]): boolean {
  return (
    fragments.reduce((balance, { text, isRightToLeft }) => balance + (isRightToLeft ? 1 : -1) * text.length, 0) > 0
  );
}

/** Returns the text of `line` in order of position, with a space wherever there is a gap. */
export function formatLine(line: TextLine): string {
  const fragments = sortFragments(line).filter(
    (fragment, index, sortedFragments) => !isOverprint(sortedFragments[index - 1], fragment),
  );
  const runs: { text: string; script: ScriptPosition | undefined; isRightToLeft: boolean }[] = [];
  let baseFragment: TextFragment | undefined;
  for (const [index, fragment] of fragments.entries()) {
    const [previousFragment, nextFragment] = [fragments[index - 1], fragments[index + 1]];
    const trailingScript =
      previousFragment && baseFragment && findScript(fragment, baseFragment, getGap(previousFragment, fragment));
    // An isotope's mass number or a footnote marker precedes its base text.
    const precedesText = nextFragment && nextFragment.fontSize > fragment.fontSize;
    const script =
      trailingScript ?? (precedesText ? findScript(fragment, nextFragment, getGap(fragment, nextFragment)) : undefined);
    if (!script) baseFragment = fragment;
    const run = runs.at(-1);
    const startsScript = trailingScript && previousFragment === baseFragment;
    const isSeparated = previousFragment && !startsScript && areSeparated(previousFragment, fragment);
    if (run && !isSeparated && run.script === script && !run.isRightToLeft && !fragment.isRightToLeft)
      run.text += fragment.text;
    else {
      if (isSeparated) runs.push({ text: ' ', script: undefined, isRightToLeft: false });
      runs.push({ text: fragment.text, script, isRightToLeft: fragment.isRightToLeft });
    }
  }
  if (isRightToLeft(fragments)) runs.reverse();
  return runs.map(({ text, script }) => (script ? formatScript(text, script) : text)).join('');
}

/** The horizontal distance between two fragments as a fraction of the font size. Negative if they overlap. */
export function getGap(leftFragment: TextFragment, rightFragment: TextFragment): number {
  return (rightFragment.left - leftFragment.right) / Math.max(leftFragment.fontSize, rightFragment.fontSize);
}

function areSeparated(leftFragment: TextFragment, rightFragment: TextFragment): boolean {
  const gap = getGap(leftFragment, rightFragment);
  // Text that overflows its cell overlaps the next one. An accent overlaps its letter too, but belongs to it.
  return gap >= MIN_SPACE_WIDTH || (gap < -MAX_KERNING && !/^[\p{Sk}\p{M}]/u.test(rightFragment.text));
}

/** Some writers simulate bold by drawing text twice. */
function isOverprint(
  previousFragment: TextFragment | undefined,
  { text, left, right, baseline, fontSize }: TextFragment,
): boolean {
  if (previousFragment?.text !== text) return false;
  const tolerance = Math.min(MIN_SCRIPT_OFFSET * fontSize, (right - left) / 4);
  return left - previousFragment.left < tolerance && Math.abs(baseline - previousFragment.baseline) < tolerance;
}

function findScript(fragment: TextFragment, baseFragment: TextFragment, gap: number): ScriptPosition | undefined {
  if (gap > (/^[-+−]?\d+$/.test(fragment.text) ? MAX_EXPONENT_GAP : MAX_SCRIPT_GAP)) return undefined;
  const offset = (baseFragment.baseline - fragment.baseline) / baseFragment.fontSize;
  const sizeRatio = fragment.fontSize / baseFragment.fontSize;
  const minOffset = sizeRatio < 0.9 ? MIN_SCRIPT_OFFSET : MIN_FULL_SIZE_SCRIPT_OFFSET;
  if (sizeRatio > 1.05 || Math.abs(offset) < minOffset || fragment.text.length > MAX_SCRIPT_CHARS) return undefined;
  return offset > 0 ? 'superscript' : 'subscript';
}
