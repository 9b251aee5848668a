# Our own schema for the fields that machineguard and the Rack use. The operator's real CRD is not a dependency of this module.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: baremetalhosts.metal3.io
spec:
  group: metal3.io
  names: {kind: BareMetalHost, plural: baremetalhosts, shortNames: [bmh]}
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    additionalPrinterColumns:
    - {name: State, type: string, jsonPath: .status.provisioning.state}
    - {name: Consumer, type: string, jsonPath: .spec.consumerRef.name}
    - {name: Powered, type: boolean, jsonPath: .status.poweredOn}
    - {name: Error, type: string, jsonPath: .status.errorType}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [online]
            properties:
              online: {type: boolean}
              disablePowerOff: {type: boolean}
              consumerRef: {type: object, additionalProperties: {type: string}}
              customDeploy: {type: object, properties: {method: {type: string}}}
          status:
            type: object
            properties:
              poweredOn: {type: boolean}
              operationalStatus: {type: string}
              errorType: {type: string}
              errorMessage: {type: string}
              errorCount: {type: integer}
              provisioning: {type: object, properties: {ID: {type: string}, state: {type: string}}}
