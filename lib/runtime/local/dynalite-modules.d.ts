/** Dynalite has no type declarations. `dynalite.ts` declares the types of the parts that it uses. */
declare module 'dynalite/*';
