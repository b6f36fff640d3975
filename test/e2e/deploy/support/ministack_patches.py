"""Corrects MiniStack 1.6.4 where it differs from AWS in a way that these tests depend on."""

import json
from contextvars import ContextVar

from ministack.core import iam_actions
from ministack.services import apigateway_v1
from ministack.services.cloudformation import provisioners


def accept_streaming_integrations() -> None:
    """The URI of a streaming integration ends in /response-streaming-invocations.

    MiniStack strips only /invocations, finds no function with the remaining name, and returns API_CONFIGURATION_ERROR.
    """
    extract_arn = apigateway_v1._extract_lambda_ref_from_integration_uri
    apigateway_v1._extract_lambda_ref_from_integration_uri = lambda uri: extract_arn(
        uri.removesuffix("/response-streaming-invocations")
    )


def authorize_tag_requests_by_resource() -> None:
    """MiniStack ignores the resourceArn of a Step Functions tag request, and requires a permission on "*"."""
    extract_arn = iam_actions.extract_resource_arn

    def extract_resource_arn(service: str, method: str, path: str, headers: dict, body: bytes, *rest: object) -> str:
        resource_arn = json.loads(body).get("resourceArn") if service == "states" else None
        return resource_arn or extract_arn(service, method, path, headers, body, *rest)

    iam_actions.extract_resource_arn = extract_resource_arn


def add_nested_stack_cleanup_phase() -> None:
    """CloudFormation deletes replaced resources after an update, in reverse dependency order.

    In a nested stack, MiniStack deletes a replaced resource at once, and never deletes a replaced custom resource.
    """
    deploy_stack = provisioners._cfn_nested_stack_deploy
    update_resource = provisioners._update_resource
    replaced_resources: ContextVar[list[tuple]] = ContextVar("replaced_resources")

    def update_resource_and_defer_deletion(
        type_name: str, old_id: str, old_props: dict, new_props: dict, stack_name: str, logical_id: str, *rest: object
    ) -> tuple[str, dict]:
        is_retained = provisioners._RETAIN_REPLACED.get()
        with provisioners._RETAIN_REPLACED.set(True):
            new_id, attributes = update_resource(type_name, old_id, old_props, new_props, stack_name, logical_id, *rest)
        if new_id != old_id and not is_retained:
            replaced_resources.get().append((type_name, old_id, old_props, stack_name, logical_id))
        return new_id, attributes

    def deploy_and_clean_up_stack(*args: object, **kwargs: object) -> tuple[str, dict]:
        with replaced_resources.set([]):
            result = deploy_stack(*args, **kwargs)
            for resource in reversed(replaced_resources.get()):
                provisioners._delete_resource(*resource)
        return result

    # The module for root stacks has already imported the original function, so this affects only nested stacks.
    provisioners._update_resource = update_resource_and_defer_deletion
    provisioners._cfn_nested_stack_deploy = deploy_and_clean_up_stack
