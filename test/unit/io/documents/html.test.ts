import { describe, expect, test } from '@jest/globals';
import { readHtml, readWebPage } from '../../../../lib/io/documents/html.ts';

const PAGE_URL = 'https://example.test/docs/page';
const readFetchedHtml = (html) => readWebPage(html, PAGE_URL).text;
const readAttachedHtml = (html) => readHtml(html).text;

describe.each([
  ['attached', readAttachedHtml],
  ['fetched', readFetchedHtml],
])('%s HTML', (_, readText) => {
  test.each([
    ['10<sup>6</sup> H<sub>2</sub>O', '10^6 H₂O'],
    ['10<sup>-<b>6</b> </sup>m, 2<sup>n+1</sup>, V<sub>max</sub>, 1<sup>st</sup>', '10^-6 m, 2^(n+1), V_(max), 1st'],
    ['10<span style="vertical-align: super">6</span>', '10^6'],
    ['<style>/* a */ .c3, .c4 { vertical-align:super }</style>10<span class="c1 c3">6</span>', '10^6'],
    ['10<sup><a href="#n">[1]</a></sup> 5<a href="#m"><sup>2</sup></a>', '10[1] 5[2]'],
    ['<s>30</s>60 days', '~~30~~60 days'],
    ['<del>30</del><ins>60</ins>', '~~30~~[inserted: 60]'],
    ['<span style="text-decoration:line-through">30</span>60', '~~30~~60'],
    ['1<span style="display:none">9</span>', '1[hidden: 9]'],
    ['5 <font face="Symbol">m</font>g', '5 µg'],
    ['<dl><dt>CVSS</dt><dd>9.8</dd><dt>Vector:<dd>N<dd>L</dl>', 'CVSS:\n9.8\nVector:\nN\nL'],
    ['<ol start="4"><li>a<li value="9">b<li><p>c</p></ol>', '4. a\n9. b\n10. c'],
    ['<ol reversed><li>a<li>b</ol>', '2. a\n1. b'],
    ['<ol type="I"><li>a<ol type="a" start="28"><li>b<ul><li>c</ul></ol><li>d</ol>', 'I. a\n  ab. b\n    - c\nII. d'],
    ['<input type="checkbox" checked>Yes<input type="radio">No', '[x] Yes [ ] No'],
    ['Qty<input name="qty" value="3"><textarea>a b</textarea>', 'Qty [qty: 3] [a b]'],
    ['a<input type="password" value="secret"><input type="hidden" value="token">', 'a'],
    ['<select><option>1<option selected>2<option>3</select>', '[2]'],
    ['<select><optgroup><option>1<option>2</optgroup></select>', '[1]'],
    ['<select multiple><option selected>1<option>2<option selected>3</select>', '[1, 3]'],
    ['<a href="https://a.test/x">here</a>, <a href="#top">top</a>', 'here (https://a.test/x), top'],
    ['<base href="https://b.test/c/"><a href="d">e</a>', 'e (https://b.test/c/d)'],
    ['<table><tr><td rowspan="2">ops<td>h1<tr><td>h2<tr><td>dev<td>h3</table>', '| ops | h1\n| ops | h2\n| dev | h3'],
    ['<table><tr><td colspan="2">a<td rowspan="0">b<tr><td>c</table>', '| a | a | b\n| c | | b'],
    ['<table><thead><tr><th rowspan="9">a<th>b</thead><tr><td>1<td>2</table>', '| a | b\n| 1 | 2'],
    ['<table><caption>T</caption><tr><td colspan="2">All<tr><td>1<br>2<td>a|b</table>', 'T\n| All\n| 1 2 | a\\|b'],
    ['<table><tr><td><table><tr><td>1<td>2<tr><td>3<td>4</table></table>', '|\n| 1 | 2\n| 3 | 4'],
    ['<table><tr><td>TLS<td><img src="y.png" alt="Yes"></table>', '| TLS | [image: Yes]'],
    ['<math><mn>1</mn><mfrac><mn>1</mn><mn>2</mn></mfrac></math>', '1 1/2'],
    ['<math><msup><mi>x</mi><mn>2</mn></msup><mo>+</mo><msqrt><mn>3</mn></msqrt></math>', 'x^2+√(3)'],
    ['<details><summary>1</summary>2</details><figure>3<figcaption>4</figcaption></figure>', '1\n2\n\n3\n4'],
    ['<div style="display:flex"><span>1</span><span>2</span></div><button>3</button><button>4</button>', '1 2\n3 4'],
    ['<p>a\n  b<br><br>c</p><pre>if x:\n  y\n\n\nz</pre>', 'a b\n\nc\n\nif x:\n  y\n\n\nz'],
    ['<ruby>漢<rp>(</rp><rt>kan</rt><rp>)</rp></ruby>', '漢(kan)'],
    ['<div><p>a</p>b<span', 'a\n\nb'],
  ])('converts %s to %j', (html, expected) => {
    expect(readText(html)).toBe(expected);
  });

  test('rejects a merged cell whose repeated text exceeds 50 million characters', () => {
    const html = `<table><tr><td colspan="1000" rowspan="0">${'x'.repeat(10_000)}${'<tr><td>'.repeat(10)}</table>`;
    expect(() => readText(html)).toThrow('more than 50 million characters');
  });
});

test('removes boilerplate and resolves links only for a fetched page', () => {
  const html = `<nav>Menu</nav><aside>Ad</aside><article><a href="b">A</a><aside>Warning</aside><p hidden>Draft</article><footer>End</footer>`;
  expect(readFetchedHtml(html)).toBe('A (https://example.test/docs/b)\nWarning');
  expect(readAttachedHtml(html)).toBe('Menu\nAd\nA (b)\nWarning\n\n[hidden: Draft]\n\nEnd');
});
