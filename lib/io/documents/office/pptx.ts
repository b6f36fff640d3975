import type { ExtractedDocument } from '../document.ts';
import { readChart } from './chart.ts';
import { drawingDialect } from './drawing.ts';
import { OfficePackage } from './package.ts';
import { formatSection, ProseReader } from './prose.ts';

export function readPptx(bytes: Uint8Array): ExtractedDocument {
  const officePackage = new OfficePackage(bytes);
  const reader = new ProseReader(officePackage);
  const slides = officePackage.listReferencedParts('sldId').map(({ part }) => readSlide(reader, part));
  const labelledSlides = slides.map((slide, index) => `[Slide ${index + 1}]\n${slide || '(No text.)'}`);
  return { text: slides.some(Boolean) ? labelledSlides.join('\n\n') : '', title: officePackage.readTitle() };
}

function readSlide(reader: ProseReader, slidePart: string): string {
  const readPart = (part: string): string => reader.readPart(part, drawingDialect);
  const readSection = (label: string, type: string): string[] =>
    formatSection(label, reader.readRelatedParts(slidePart, type, readPart));
  const charts = reader.readRelatedParts(slidePart, 'chart', (part) => readChart(reader, part));
  return [
    readPart(slidePart),
    ...readSection('Diagram', 'diagramData'),
    ...charts.flatMap((chart) => formatSection('Chart', [chart])),
    ...readSection('Notes', 'notesSlide'),
    ...readSection('Comments', 'comments'),
  ]
    .join('\n')
    .trim();
}
