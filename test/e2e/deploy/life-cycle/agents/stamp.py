def handler(args, context):
    return {"stamp": f"{args['ticket']} stamped"}
