// PDF.js has no option that limits decompression or parsing. Measuring streams beforehand needs a second parser, with
// decryption and every filter, and the two parsers could read different streams from one file. So the limits are hooks
// in PDF.js's own classes. They are not public API: if an upgrade changes them, `installHooks` or the tests fail.
import { brotliDecompressSync, inflateSync } from 'node:zlib';
import { getDocumentProxy } from 'unpdf';
import { type DecodedStream, ExpansionBudget } from './expansion-budget.ts';
import { type CharacterMap, limitFonts, type PdfEvaluator } from './font-limit.ts';
import { activeBudget, getBudget, getPrototype } from './hooks.ts';

/** PDF.js allocates about 45 bytes for each character of a string that it draws. */
const MAX_TOKEN_CHARS = 2_000_000;
/** The limit on saved graphics states plus operands that no operator has consumed. */
const MAX_STACK_SIZE = 10_000;
const MAX_NESTING_DEPTH = 500;
/** For each hooked class, a property that only its constructor assigns. */
const CAPTURED_PROPERTIES = [
  '_rawMinBufferLength',
  'strBuf',
  'allowStreams',
  'nonProcessedArgs',
  'type3FontRefs',
  'numCodespaceRanges',
];
const PROBE_PDF = `%PDF-1.7
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Count 1/Kids[3 0 R]>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/Contents[4 0 R 5 0 R]/Resources<</Font<</F 6 0 R>>>>>> endobj
4 0 obj <</Length 1/Filter[/BrotliDecode/DCTDecode]>> stream
0
endstream endobj
5 0 obj <</Length 8>> stream
 /F 1 Tf
endstream endobj
6 0 obj <</Type/Font/Subtype/Type1/BaseFont/Courier/ToUnicode 5 0 R>> endobj
trailer <</Root 1 0 R>>`;

/** The members of PDF.js's `DecodeStream`, the base class of all filters, that the hooks use. */
interface PdfDecoder extends DecodedStream {
  buffer: Uint8Array;
  bufferLength: number;
  eof: boolean;
  stream: { getBytes(): Uint8Array; reset(): void };
  readBlock(): void;
  ensureBuffer(length: number): Uint8Array;
  asyncGetBytesFromDecompressionStream(
    format: string,
  ): Promise<{ decompressed: Uint8Array | null; compressed: Uint8Array }>;
}

/** The member of PDF.js's `Stream`, which contains the file's bytes, through which every object is read. */
interface PdfFileStream {
  makeSubStream(...args: unknown[]): unknown;
}

/** The members of PDF.js's `BaseStream`, the base class of the file and of all filters, that the hooks use. */
interface PdfBaseStream {
  dict?: { get(key: string): { name?: string } | undefined };
  peekBytes(): Uint8Array;
  getString(): string;
}

/** The members of PDF.js's `Lexer` that the hooks use. `strBuf` contains the string or name that is being read. */
interface PdfLexer {
  strBuf?: string[];
  /** -1 at the end of the stream. */
  currentChar: number;
  nextChar(): number;
  getObj(): unknown;
}

/** The members of PDF.js's `Parser` that the hooks use. `getObj` calls itself for each element of a container. */
interface PdfParser {
  /** False for a content stream. */
  allowStreams: boolean;
  getObj(cipher?: unknown): unknown;
}

/** The members of PDF.js's `EvaluatorPreprocessor`, which pairs each operator with its operands. */
interface PdfPreprocessor {
  nonProcessedArgs: unknown[];
  stateManager: { stateStack: unknown[] };
  preprocessCommand(operator: number, operands: unknown): void;
}

type CapturedInstances = [PdfDecoder[], PdfLexer[], PdfParser[], PdfPreprocessor[], PdfEvaluator[], CharacterMap[]];

let hookInstallation: Promise<void> | undefined;

/** Runs `readDocument`, and throws `UnsupportedContentError` if the PDF.js calls that it makes exceed a limit. */
export async function limitExpansion<T>(readDocument: (budget: ExpansionBudget) => Promise<T>): Promise<T> {
  hookInstallation ??= installHooks();
  await hookInstallation;
  const budget = new ExpansionBudget();
  // PDF.js catches most decoding errors, and either continues or throws an error of its own.
  return activeBudget.run(budget, readDocument, budget).finally(() => budget.assertWithinLimit());
}

async function installHooks(): Promise<void> {
  const instances = await captureInstances();
  const [, , , , [evaluator], [characterMap]] = instances;
  limitParsers(instances);
  limitTextStreams(instances);
  limitFonts(evaluator, characterMap);
  limitDecoders(instances);
}

function limitParsers([[decoder], [lexerInstance], [parserInstance], [preprocessorInstance]]: CapturedInstances): void {
  const file = getPrototype(decoder?.stream as PdfFileStream | undefined, 'makeSubStream');
  const lexer = getPrototype(lexerInstance, 'nextChar', 'getObj');
  const parser = getPrototype(parserInstance, 'getObj');
  const preprocessor = getPrototype(preprocessorInstance, 'preprocessCommand');
  const [{ makeSubStream }, { nextChar, getObj: getToken }, { getObj }, { preprocessCommand }] = [
    file,
    lexer,
    parser,
    preprocessor,
  ];

  lexer.nextChar = function (this: PdfLexer) {
    if (this.strBuf && this.strBuf.length > MAX_TOKEN_CHARS) {
      this.strBuf.length = 0;
      getBudget().rejectDocument('it has a string of more than 2 million characters. Simplify it.');
    }
    return nextChar.call(this);
  };
  let parseDepth = 0;
  lexer.getObj = function () {
    const budget = activeBudget.getStore();
    // The reader of character maps uses no parser, and retries after every error until the stream ends.
    if (budget?.isExceeded) this.currentChar = -1;
    else if (parseDepth === 0) budget?.recordUnits(1);
    return getToken.call(this);
  };
  parser.getObj = function (this: PdfParser, cipher) {
    parseDepth++;
    try {
      if (parseDepth > MAX_NESTING_DEPTH)
        getBudget().rejectDocument(`it nests objects more than ${MAX_NESTING_DEPTH} deep.`);
      const object = getObj.call(this, cipher);
      activeBudget.getStore()?.recordObject(object, parseDepth > 1, this.allowStreams);
      return object;
    } finally {
      parseDepth--;
    }
  };
  preprocessor.preprocessCommand = function (this: PdfPreprocessor, operator, operands) {
    if (this.nonProcessedArgs.length + this.stateManager.stateStack.length > MAX_STACK_SIZE) {
      getBudget().rejectDocument(
        `it has more than ${MAX_STACK_SIZE} unused operands or saved graphics states. Simplify it.`,
      );
    }
    preprocessCommand.call(this, operator, operands);
  };
  file.makeSubStream = function (...args) {
    activeBudget.getStore()?.recordObjectRead();
    return makeSubStream.apply(this, args);
  };
}

/** Limits the streams that are read as one string: XFA data, scripts, and the values of fields and annotations. */
function limitTextStreams([[decoder]]: CapturedInstances): void {
  const file = getPrototype(decoder?.stream as PdfBaseStream | undefined);
  const basePrototype = getPrototype(file, 'getString', 'peekBytes');
  const { getString } = basePrototype;
  basePrototype.getString = function () {
    // XMP metadata is not used, and can be several megabytes in a valid file.
    if (this.dict?.get('Type')?.name === 'Metadata') return '';
    getBudget().recordTextStream(this.peekBytes());
    return getString.call(this);
  };
}

function limitDecoders([[brotliInstance, jpegInstance]]: CapturedInstances): void {
  const brotliPrototype = getPrototype(brotliInstance, 'readBlock');
  const jpegPrototype = getPrototype(jpegInstance, 'readBlock');
  const basePrototype = getPrototype(brotliPrototype, 'ensureBuffer', 'asyncGetBytesFromDecompressionStream');
  // Flate, LZW, RunLength, ASCII85, ASCIIHex, predictors and decryption all grow their output through this method.
  basePrototype.ensureBuffer = function (length) {
    const budget = getBudget();
    budget.recordLength(this, length);
    if (length > this.buffer.length) {
      const buffer = new Uint8Array(Math.max(length, Math.min(2 * length, budget.getMaxLength(this))));
      buffer.set(this.buffer);
      this.buffer = buffer;
    }
    return this.buffer;
  };
  // This is the fast path for Flate and Brotli. For corrupt data, null makes PDF.js use its error-tolerant decoder.
  basePrototype.asyncGetBytesFromDecompressionStream = async function (format) {
    this.stream.reset();
    const compressed = this.stream.getBytes();
    return {
      compressed,
      decompressed: decompressStream(this, compressed, format === 'brotli' ? brotliDecompressSync : inflateSync),
    };
  };
  brotliPrototype.readBlock = function () {
    this.eof = true;
    this.buffer = decompressStream(this, this.stream.getBytes(), brotliDecompressSync) ?? new Uint8Array();
    this.bufferLength = this.buffer.length;
  };
  // Text is never stored as an image, and the JPEG decoder allocates whatever size a header declares.
  jpegPrototype.readBlock = function () {
    this.eof = true;
  };
}

/** Returns null if `data` is corrupt. */
function decompressStream(
  decoder: PdfDecoder,
  data: Uint8Array,
  decompressSync: typeof inflateSync,
): Uint8Array | null {
  const budget = getBudget();
  const maxOutputLength = budget.getMaxLength(decoder) + 1;
  let output: Buffer;
  try {
    output = decompressSync(data, { maxOutputLength });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') budget.recordLength(decoder, maxOutputLength);
    return null;
  }
  budget.recordLength(decoder, output.length);
  // PDF.js reads the underlying ArrayBuffer from offset 0, so a Buffer from Node's pool must be copied.
  return output.length === output.buffer.byteLength ? new Uint8Array(output.buffer) : new Uint8Array(output);
}

/** Returns the instances that PDF.js creates for `PROBE_PDF`. It does not export their classes. */
async function captureInstances(): Promise<CapturedInstances> {
  const pdf = await getDocumentProxy(new TextEncoder().encode(PROBE_PDF), { verbosity: 0 });
  const instances = CAPTURED_PROPERTIES.map(captureAssignments) as CapturedInstances;
  try {
    await (await pdf.getPage(1)).getTextContent();
  } finally {
    for (const property of CAPTURED_PROPERTIES) Reflect.deleteProperty(Object.prototype, property);
    await pdf.loadingTask.destroy();
  }
  return instances;
}

/** Returns a list that collects each object on which `property` is assigned, until the setter is deleted. */
function captureAssignments(property: string): object[] {
  const objects: object[] = [];
  Object.defineProperty(Object.prototype, property, {
    configurable: true,
    set(this: object, value: unknown) {
      Object.defineProperty(this, property, { value, writable: true, enumerable: true, configurable: true });
      objects.push(this);
    },
  });
  return objects;
}
