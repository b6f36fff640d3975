import type { SQSEvent } from 'aws-lambda';
import { readLayerCatalog } from '../lib/runtime/aws/services.ts';
import { deliverBatch } from '../lib/triggers/batch.ts';
import { createLambdaHandler, createLifecycleServices, settings } from './shared/handler.ts';

const services = createLifecycleServices();
const catalog = readLayerCatalog(settings.STEPAGENT_LAYER);

export const handler = createLambdaHandler(({ Records }: SQSEvent) => deliverBatch(services, catalog, Records));
