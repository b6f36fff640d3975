import { describe, expect, test } from '@jest/globals';
import { readDocx } from '../../../../lib/io/documents/office/docx.ts';
import { readPptx } from '../../../../lib/io/documents/office/pptx.ts';
import { createDocx, createParagraphXml, createSingleSlidePptx, LINK_URL } from '../../../support/document-samples.ts';

describe('readDocx', () => {
  const readText = (body, relatedParts) => readDocx(createDocx(body, relatedParts)).text;
  const createRun = (text, properties = '') => `<w:r><w:rPr>${properties}</w:rPr><w:t>${text}</w:t></w:r>`;
  const createFieldCharacter = (type, data = '') => `<w:r><w:fldChar w:fldCharType="${type}">${data}</w:fldChar></w:r>`;
  const createField = (instruction, result, data = '') =>
    `${createFieldCharacter('begin', `<w:ffData>${data}</w:ffData>`)}<w:r><w:instrText>${instruction}</w:instrText></w:r>` +
    `${createFieldCharacter('separate')}${result}${createFieldCharacter('end')}`;
  const createControl = (properties, content) =>
    `<w:sdt><w:sdtPr>${properties}</w:sdtPr><w:sdtContent>${content}</w:sdtContent></w:sdt>`;
  const SUPERSCRIPT_XML = '<w:vertAlign w:val="superscript"/>';

  test.each([
    ['a superscript', createRun('Limit: 10') + createRun('6', SUPERSCRIPT_XML), 'Limit: 10^6'],
    [
      'a superscript in two runs',
      createRun('10') + createRun('-1', SUPERSCRIPT_XML) + createRun('2', `<w:b/>${SUPERSCRIPT_XML}`),
      '10^-12',
    ],
    ['a subscript', createRun('CO') + createRun('2', '<w:vertAlign w:val="subscript"/>'), 'CO₂'],
    ['raised text', createRun('10') + createRun('6', '<w:position w:val="8"/>'), '10^6'],
    ['a symbol', `${createRun('5 ')}<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>${createRun('g')}`, '5 µg'],
    ['a run in Symbol', createRun('£ 5 W', '<w:rFonts w:ascii="Symbol"/>'), '≤ 5 Ω'],
    ['Wingdings', '<w:sym w:font="Wingdings" w:char="F0FE"/><w:sym w:font="Wingdings" w:char="F0A8"/>', '☑☐'],
    ['an unknown symbol', '<w:sym w:font="Marlett" w:char="F061"/>', '[Marlett 0x61]'],
    ['a SYMBOL field', createField('SYMBOL 109 \\f "Symbol" \\s 12', ''), 'µ'],
    ['strikethrough text', createRun('30', '<w:strike/>') + createRun('60 days'), '~~30~~60 days'],
    ['a disabled property', createRun('30', '<w:dstrike w:val="false"/>'), '30'],
    ['a tracked formatting change', createRun('30', '<w:rPrChange><w:rPr><w:strike/></w:rPr></w:rPrChange>'), '30'],
    ['hidden text', createRun('1') + createRun('9', '<w:vanish/>'), '1[hidden: 9]'],
    ['a link', `<w:hyperlink r:id="link" w:anchor="b">${createRun('Terms')}</w:hyperlink>`, `Terms (${LINK_URL}#b)`],
    [
      'several links',
      `${createField('HYPERLINK "https://b.test"', createRun('B'))}<w:fldSimple w:instr="HYPERLINK https://c.test">${createRun('C')}</w:fldSimple>`,
      'BC (B: https://b.test) (C: https://c.test)',
    ],
    [
      'a checked check box',
      createField('FORMCHECKBOX', '', '<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>'),
      '[x]',
    ],
    [
      'an unchecked check box',
      createField('FORMCHECKBOX', '', '<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>'),
      '[ ]',
    ],
    [
      'a drop-down list',
      createRun('Risk') +
        createField(
          'FORMDROPDOWN',
          '',
          '<w:ddList><w:result w:val="1"/><w:listEntry w:val="Low"/><w:listEntry w:val="High"/></w:ddList>',
        ),
      'Risk High',
    ],
    [
      'a field in an instruction',
      createFieldCharacter('begin') +
        createField('REF a', createRun('1')) +
        createFieldCharacter('separate') +
        createRun('2') +
        createFieldCharacter('end'),
      '2',
    ],
    [
      'a check box control',
      createControl('<w14:checkbox><w14:checked w14:val="1"/></w14:checkbox>', createRun('þ')),
      '[x]',
    ],
    ['a control with placeholder text', createControl('<w:showingPlcHdr/>', createRun('0.00')), '[placeholder: 0.00]'],
    [
      'a text box',
      `${createRun('1')}<w:r><mc:Choice><w:txbxContent>${createParagraphXml('9')}</w:txbxContent></mc:Choice><mc:Fallback>${createParagraphXml('9')}</mc:Fallback></w:r>${createRun('2')}`,
      '12\n[text box: 9]',
    ],
    [
      'a footnote reference',
      `${createRun('10')}<w:r><w:rPr>${SUPERSCRIPT_XML}</w:rPr><w:footnoteReference w:id="2"/></w:r>`,
      '10[footnote 2]',
    ],
  ])('converts %s to plain-text notation', (_, content, expected) => {
    expect(readText(`<w:p>${content}</w:p>`)).toBe(expected);
  });

  const createMathElement = (name, text) => `<m:${name}><m:r><m:t>${text}</m:t></m:r></m:${name}>`;
  test.each([
    [`<m:f>${createMathElement('num', 1)}${createMathElement('den', 2)}</m:f>`, '1/2'],
    [
      `<m:r><m:t>1</m:t></m:r><m:f>${createMathElement('num', 'a+b')}${createMathElement('den', '2c')}</m:f>`,
      '1 (a+b)/(2c)',
    ],
    [
      `<m:sSubSup>${createMathElement('e', 'x')}${createMathElement('sub', 1)}${createMathElement('sup', 2)}</m:sSubSup><m:r><m:t>3</m:t></m:r>`,
      'x₁^2 3',
    ],
    [`<m:rad>${createMathElement('deg', 3)}${createMathElement('e', 8)}</m:rad>`, 'root(3, 8)'],
    [
      `<m:nary><m:naryPr><m:chr m:val="∑"/></m:naryPr>${createMathElement('sub', 'i=1')}${createMathElement('sup', 'n')}${createMathElement('e', 'i')}</m:nary>`,
      '∑_(i=1)^n (i)',
    ],
    [`<m:d><m:dPr><m:begChr m:val="|"/><m:endChr m:val="|"/></m:dPr>${createMathElement('e', 'x')}</m:d>`, '|x|'],
    [
      `<m:m><m:mr>${createMathElement('e', 1)}${createMathElement('e', 2)}</m:mr><m:mr>${createMathElement('e', 3)}${createMathElement('e', 4)}</m:mr></m:m>`,
      '[1, 2; 3, 4]',
    ],
  ])('formats equation %# as one line', (equation, expected) => {
    expect(readText(`<w:p><m:oMath>${equation}</m:oMath></w:p>`)).toBe(expected);
  });

  test('separates an equation from an adjacent number', () => {
    expect(
      readText(
        `<w:p>${createRun('1')}<m:oMath><m:f>${createMathElement('num', 1)}${createMathElement('den', 2)}</m:f></m:oMath></w:p>`,
      ),
    ).toBe('1 1/2');
  });

  test('applies tracked changes, and lists them', () => {
    const body = `<w:p>${createRun('Pay in ')}<w:del w:author="Ann"><w:r><w:delText>30</w:delText></w:r></w:del><w:ins w:author="Bo">${createRun('60')}</w:ins></w:p>`;
    expect(readText(body)).toMatch(
      /^Pay in 60\n\n\[Tracked changes.*\]\nDeleted by Ann after "Pay in": 30\nInserted by Bo after "Pay in": 60$/,
    );
  });

  test('associates a comment with its paragraph and author', () => {
    const comments = `<w:comment w:id="3" w:author="Ann">${createParagraphXml('Too low')}</w:comment>`;
    expect(readText(`<w:p>${createRun('5')}<w:commentReference w:id="3"/></w:p>`, { comments })).toBe(
      '5 [comment 3]\n\n[Comments]\n[comment 3] Ann: Too low',
    );
  });

  test('inherits formatting and headings from styles through basedOn', () => {
    const styles = `<w:style w:styleId="A"><w:basedOn w:val="B"/><w:rPr>${SUPERSCRIPT_XML}</w:rPr></w:style>
      <w:style w:styleId="B"><w:basedOn w:val="A"/></w:style><w:style w:styleId="Titre2"><w:name w:val="heading 2"/></w:style>`;
    const body = `<w:p><w:pPr><w:pStyle w:val="Titre2"/></w:pPr>${createRun('10')}${createRun('6', '<w:rStyle w:val="B"/>')}</w:p>`;
    expect(readText(body, { styles })).toBe('## 10^6');
  });

  describe('list numbering', () => {
    const createLevel = (index, format, template, start = 1) =>
      `<w:lvl w:ilvl="${index}"><w:start w:val="${start}"/><w:numFmt w:val="${format}"/><w:lvlText w:val="${template}"/></w:lvl>`;
    const createList = (id, overrides = '') =>
      `<w:num w:numId="${id}"><w:abstractNumId w:val="0"/>${overrides}</w:num>`;
    const numbering = `<w:abstractNum w:abstractNumId="0">${createLevel(0, 'decimal', '%1.', 4)}${createLevel(1, 'lowerLetter', '%1(%2)')}
      ${createLevel(2, 'upperRoman', 'Part %3', 9)}${createLevel(3, 'bullet', 'o')}</w:abstractNum>
      ${createList(1)}${createList(2)}${createList(3, '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>')}`;
    const createListItem = ([id, index]) =>
      `<w:p><w:pPr><w:numPr><w:ilvl w:val="${index}"/><w:numId w:val="${id}"/></w:numPr></w:pPr>${createRun('x')}</w:p>`;

    test.each([
      ['restarts inner levels', '10 11 11 10 11', '4. x\n  4(a) x\n  4(b) x\n5. x\n  5(a) x'],
      ['uses the format of each level', '10 12 13', '4. x\n    Part IX x\n      - x'],
      ['continues a list of the same definition', '10 00 20', '4. x\nx\n5. x'],
      ['restarts at an override', '10 30 30', '4. x\n1. x\n2. x'],
    ])('%s', (_, items, expected) => {
      expect(readText(items.split(' ').map(createListItem).join(''), { numbering })).toBe(expected);
    });

    test('is inherited from a paragraph style', () => {
      const styles = '<w:style w:styleId="Clause"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>';
      const clause = `<w:p><w:pPr><w:pStyle w:val="Clause"/></w:pPr>${createRun('x')}</w:p>`;
      expect(readText(clause + clause, { numbering, styles })).toBe('4. x\n5. x');
    });
  });

  const createCell = (text, properties = '') =>
    `<w:tc><w:tcPr>${properties}</w:tcPr>${createParagraphXml(text)}</w:tc>`;
  const createTable = (...rows) => `<w:tbl>${rows.map((row) => `<w:tr>${row}</w:tr>`).join('')}</w:tbl>`;

  test('repeats a merged cell in each position', () => {
    const body = createTable(
      createCell('ops', '<w:gridSpan w:val="2"/><w:vMerge w:val="restart"/>') + createCell('h1'),
      createCell('', '<w:gridSpan w:val="2"/><w:vMerge/>') + createCell('h2'),
      `<w:trPr><w:del/></w:trPr>${createCell('')}`,
      `<w:trPr><w:gridBefore w:val="1"/></w:trPr>${createCell('')}${createControl('', createCell('h3'))}`,
    );
    expect(readText(body)).toBe('| ops | ops | h1 |\n| ops | ops | h2 |\n|  |  | h3 |');
  });

  test('rejects a merged cell whose repeated text exceeds 50 million characters', () => {
    const rows = Array(600).fill(createCell('', '<w:vMerge/>'));
    expect(() => readText(createTable(createCell('x'.repeat(100_000)), ...rows))).toThrow(
      'more than 50 million characters',
    );
  });
});

describe('readPptx', () => {
  const readText = (slide, relatedParts) =>
    readPptx(createSingleSlidePptx(slide, relatedParts)).text.replace('[Slide 1]\n', '');
  const createRun = (text, attributes = '', properties = '') =>
    `<a:r><a:rPr ${attributes}>${properties}</a:rPr><a:t>${text}</a:t></a:r>`;
  const createListItem = (level, type, start = 1) =>
    `<a:p><a:pPr lvl="${level}"><a:buAutoNum type="${type}" startAt="${start}"/></a:pPr>${createRun('x')}</a:p>`;
  const createCell = (text, attributes = '') => `<a:tc ${attributes}>${createParagraphXml(text, 'a')}</a:tc>`;
  const LINK_XML = '<a:hlinkClick r:id="link"/>';

  test.each([
    [
      'superscripts and subscripts',
      `<a:p>${createRun('10')}${createRun('6', 'baseline="30000"')}${createRun(' O')}${createRun('2', 'baseline="-25000"')}</a:p>`,
      '10^6 O₂',
    ],
    [
      'strikethrough text',
      `<a:p>${createRun('30', 'strike="sngStrike"')}${createRun('60', 'strike="noStrike"')}</a:p>`,
      '~~30~~60',
    ],
    ['a symbol', `<a:p>${createRun('5 \uf06dg', '', '<a:sym typeface="Symbol"/>')}</a:p>`, '5 µg'],
    [
      'a link in two runs',
      `<a:p>${createRun('Te', '', LINK_XML)}${createRun('rms', '', LINK_XML)}</a:p>`,
      `Terms (${LINK_URL})`,
    ],
    [
      'automatic numbers',
      `<p:txBody>${createListItem(0, 'arabicPeriod', 4)}${createListItem(1, 'alphaLcParenR')}${createListItem(0, 'arabicPeriod', 4)}${createListItem(1, 'alphaLcParenR')}</p:txBody>`,
      '4. x\n  a) x\n5. x\n  a) x',
    ],
    [
      'merged cells',
      `<a:tbl><a:tr>${createCell('a', 'gridSpan="2" rowSpan="2"')}${createCell('', 'hMerge="1"')}</a:tr><a:tr>${createCell('', 'vMerge="1"')}${createCell('', 'hMerge="1" vMerge="1"')}</a:tr></a:tbl>`,
      '| a | a |\n| a | a |',
    ],
    ['a hidden slide', `<p:sld show="0">${createParagraphXml('Draft', 'a')}</p:sld>`, '(This slide is hidden.)\nDraft'],
    [
      'a hidden shape',
      `<p:sp><p:nvSpPr><p:cNvPr hidden="1"/></p:nvSpPr>${createParagraphXml('Draft', 'a')}</p:sp>`,
      '[hidden: Draft]',
    ],
  ])('converts %s to plain-text notation', (_, slide, expected) => {
    expect(readText(slide)).toBe(expected);
  });

  test('lists slide comments in a [Comments] section', () => {
    const comments = '<p:cm><p:text>1</p:text></p:cm><p:cm><p:text>2</p:text></p:cm>';
    expect(readText('', { comments })).toBe('[Comments]\n1\n2');
  });

  const createPoints = (values) =>
    Object.entries(values)
      .map(([index, value]) => `<c:pt idx="${index}"><c:v>${value}</c:v></c:pt>`)
      .join('');
  test.each([
    ['text', createPoints(['Q1', 'Q2', 'Q3']), 'Q1 = 5 | Q2 = (no value) | Q3 = 7'],
    [
      'date',
      `<c:numRef><c:numCache><c:formatCode>m/d/yyyy</c:formatCode>${createPoints({ 0: 45351, 2: 45352 })}</c:numCache></c:numRef>`,
      '2024-02-29 = 5 | 2024-03-01 = 7',
    ],
    [
      'grouped',
      `<c:lvl>${createPoints({ 0: 'Q1', 2: 'Q2' })}</c:lvl><c:lvl>${createPoints([2024])}</c:lvl>`,
      '2024 Q1 = 5 | 2024 Q2 = 7',
    ],
  ])("pairs a chart's values with %s categories", (_, categories, expected) => {
    const chart = `<c:title>${createParagraphXml('Revenue', 'a')}</c:title>
      <c:ser><c:tx>${createPoints(['EU'])}</c:tx><c:cat>${categories}</c:cat><c:val>${createPoints({ 0: 5, 2: 7 })}</c:val></c:ser>`;
    expect(readText('', { chart })).toBe(`[Chart]\nRevenue\nEU: ${expected}`);
  });
});
